/* A hash table of names. Each lives inside its owner, and a table of zeros is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct NameLink {
    const char *text;
    uint64_t hash;
    struct NameLink *chain;
} NameLink;

typedef struct Names {
    NameLink **buckets;
    size_t count, bucket_count;
    size_t capacity; /* a power of two */
} Names;

NameLink *names_find(const Names *names, const char *text);

/* Takes a name whose `text` is set, and is not in the table. 0 or -ENOMEM. */
int names_add(Names *names, NameLink *name);

/* The table's memory goes with its last name, or with names_clear(). */
void names_remove(Names *names, NameLink *name);
void names_clear(Names *names);
