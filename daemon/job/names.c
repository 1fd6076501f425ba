#include "job/names.h"

#include <errno.h>
#include <string.h>

#include "common/macros.h"

/* FNV-1a, with its well-mixed upper half folded into the bits that choose a bucket. */
static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash ^ hash >> 32;
}

/* Buckets from `bucket_count` up have yet to be split off those half the capacity below. */
static NameLink **bucket_of(const Names *names, uint64_t hash) {
    size_t index = (size_t)hash & (names->capacity - 1);
    return &names->buckets[index < names->bucket_count ? index : index - names->capacity / 2];
}

static void chain(Names *names, NameLink *name) {
    NameLink **bucket = bucket_of(names, name->hash);
    name->chain = *bucket;
    *bucket = name;
}

/* Linear hashing: one bucket at a time, so that no add has to move all the names. */
static int grow(Names *names) {
    if (names->bucket_count == names->capacity) {
        size_t capacity = MAX(2 * names->capacity, 1);
        NameLink **buckets = reallocarray(names->buckets, capacity, sizeof(*buckets));
        if (!buckets)
            return -ENOMEM;
        names->buckets = buckets;
        names->capacity = capacity;
    }
    names->buckets[names->bucket_count] = NULL;
    NameLink **split = &names->buckets[names->bucket_count++ - names->capacity / 2];
    NameLink *name = *split;

    *split = NULL;
    for (NameLink *next; name; name = next) {
        next = name->chain;
        chain(names, name);
    }
    return 0;
}

NameLink *names_find(const Names *names, const char *text) {
    uint64_t hash = hash_of(text);
    NameLink *name = names->count > 0 ? *bucket_of(names, hash) : NULL;

    while (name && (name->hash != hash || strcmp(name->text, text) != 0))
        name = name->chain;
    return name;
}

int names_add(Names *names, NameLink *name) {
    if (names->count == names->bucket_count && grow(names) < 0)
        return -ENOMEM;
    name->hash = hash_of(name->text);
    chain(names, name);
    names->count++;
    return 0;
}

void names_remove(Names *names, NameLink *name) {
    NameLink **place = bucket_of(names, name->hash);

    while (*place != name)
        place = &(*place)->chain;
    *place = name->chain;
    if (--names->count == 0)
        names_clear(names);
}

void names_clear(Names *names) {
    free(names->buckets);
    *names = (Names){0};
}
