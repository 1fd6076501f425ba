/* Many allocations that are freed together. All zeros is an empty arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef struct Arena {
    struct ArenaBlock *blocks; /* the first is being filled */
    char *next;
    size_t room;
    size_t size; /* of all blocks */
    bool failed; /* an allocation has, so that a series of them needs only one check */
} Arena;

#define AUTO_ARENA __attribute__((cleanup(arena_free)))

/* These return NULL when memory runs out. */
void *arena_alloc(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *bytes, size_t size);

static inline char *arena_copy_string(Arena *arena, const char *string) {
    return arena_copy(arena, string, strlen(string) + 1);
}

/* Forgets all allocations, but keeps a block for the next ones. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);
