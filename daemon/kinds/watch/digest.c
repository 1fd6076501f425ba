#include "kinds/watch/digest.h"

#include <stdlib.h>

#include "common/map.h"

#define FNV_OFFSET UINT64_C(14695981039346656037)
#define FNV_PRIME UINT64_C(1099511628211)

/* The shifts keep the sums of like names apart, such as a1 and b2 against a2 and b1. */
uint64_t bytes_hash(uint64_t seed, const void *bytes, size_t size) {
    uint64_t hash = (FNV_OFFSET ^ seed) * FNV_PRIME;

    for (size_t i = 0; i < size; i++) {
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * FNV_PRIME;
        hash ^= hash >> 29;
    }
    hash *= FNV_PRIME;
    return hash ^ hash >> 32;
}

uint64_t entry_hash(uint64_t directory_inode, const char *path) {
    return bytes_hash(directory_inode, path, strlen(path));
}

static size_t count_of(const EntrySet *set) {
    return buffer_size(&set->hashes) / sizeof(uint64_t);
}

/* Whether it is there. `*ret` is its index, or the one that it would have. */
static bool find(const EntrySet *set, uint64_t hash, size_t *ret) {
    const uint64_t *hashes = buffer_data(&set->hashes);
    size_t low = 0;

    for (size_t high = count_of(set); low < high;) {
        size_t middle = (low + high) / 2;
        if (hashes[middle] < hash)
            low = middle + 1;
        else
            high = middle;
    }
    *ret = low;
    return low < count_of(set) && hashes[low] == hash;
}

int entry_set_append(EntrySet *set, uint64_t hash, uint64_t *digest) {
    int r = buffer_append(&set->hashes, &hash, sizeof(hash));
    if (r == 0)
        *digest += hash;
    return r;
}

void entry_set_sort(EntrySet *set) {
    if (count_of(set) > 1)
        qsort(buffer_data(&set->hashes), count_of(set), sizeof(uint64_t), map_compare_ids);
}

int entry_set_add(EntrySet *set, uint64_t hash, uint64_t *digest) {
    size_t index, count = count_of(set);

    if (find(set, hash, &index))
        return 0;
    int r = entry_set_append(set, hash, digest);
    if (r < 0)
        return r;
    uint64_t *place = (uint64_t *)buffer_data(&set->hashes) + index;
    memmove(place + 1, place, (count - index) * sizeof(hash));
    *place = hash;
    return 0;
}

void entry_set_remove(EntrySet *set, uint64_t hash, uint64_t *digest) {
    size_t index;

    if (!find(set, hash, &index))
        return;
    uint64_t *place = (uint64_t *)buffer_data(&set->hashes) + index;
    memmove(place, place + 1, (count_of(set) - index - 1) * sizeof(hash));
    set->hashes.end -= sizeof(hash);
    *digest -= hash;
}

void entry_set_free(EntrySet *set, uint64_t *digest) {
    const uint64_t *hashes = buffer_data(&set->hashes);

    for (size_t i = 0; i < count_of(set); i++)
        *digest -= hashes[i];
    buffer_free(&set->hashes);
}
