#include "job/names.h"

#include <errno.h>
#include <string.h>

#include "proto/base/macros.h"

enum {
    FEWEST_BUCKETS = 16
};

/* FNV-1a, with its well-mixed upper half folded into the bits that choose a bucket. */
static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3;
    return hash ^ hash >> 32;
}

static NameLink **bucket_of(const Names *names, uint64_t hash) {
    return &names->buckets[hash & (names->bucket_count - 1)];
}

static void chain(Names *names, NameLink *name) {
    NameLink **bucket = bucket_of(names, name->hash);
    name->chain = *bucket;
    *bucket = name;
}

static int grow(Names *names) {
    Names grown = {.bucket_count = MAX(4 * names->count, FEWEST_BUCKETS), .count = names->count};

    grown.buckets = calloc(grown.bucket_count, sizeof(*grown.buckets));
    if (!grown.buckets)
        return -ENOMEM;
    for (size_t i = 0; i < names->bucket_count; i++)
        for (NameLink *name; (name = names->buckets[i]);) {
            names->buckets[i] = name->chain;
            chain(&grown, name);
        }
    free(names->buckets);
    *names = grown;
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
