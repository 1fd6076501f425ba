/*
 * One number for the names in a tree, by which a stored watch tells after a restart whether an
 * entry was made or removed. A directory's times cannot tell, since they also move for entries that
 * are left out. It is the sum of the entries' hashes, so it can follow each event.
 */
#pragma once

#include <stdbool.h>

#include "common/buffer.h"

/* The hashes of one directory's entries, in order. All zeros is an empty one. */
typedef struct EntrySet {
    Buffer hashes;
} EntrySet;

uint64_t bytes_hash(uint64_t seed, const void *bytes, size_t size);
uint64_t entry_hash(uint64_t directory_inode, const char *path);

/* For a listing, which must be followed by entry_set_sort(). */
int entry_set_append(EntrySet *set, uint64_t hash, uint64_t *digest);
void entry_set_sort(EntrySet *set);

/* These do nothing if that is how it is. */
int entry_set_add(EntrySet *set, uint64_t hash, uint64_t *digest);
void entry_set_remove(EntrySet *set, uint64_t hash, uint64_t *digest);

void entry_set_free(EntrySet *set, uint64_t *digest);
