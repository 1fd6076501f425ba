/* Many allocations that are freed together. All zeros is an empty arena. */
#pragma once

#include <stddef.h>

typedef struct Arena {
    struct ArenaBlock *blocks; /* the first is being filled */
    char *next;
    size_t room;
    size_t size; /* of all blocks */
} Arena;

/* These return NULL when memory runs out. */
void *arena_alloc(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *bytes, size_t size);

/* Forgets all allocations, but keeps a block for the next ones. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);
