/* In place of common/arena.c: each allocation is a block, whose ends the sanitizer guards. */
#include "common/arena.h"

#include "tests/fuzz/fuzz.h"

typedef struct ArenaBlock {
    struct ArenaBlock *older;
    char bytes[];
} ArenaBlock;

void *arena_alloc(Arena *arena, size_t size) {
    ArenaBlock *block = malloc(sizeof(*block) + size);
    assert(block);
    block->older = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    return size > 0 ? memcpy(copy, bytes, size) : copy;
}

void arena_reset(Arena *arena) {
    arena_free(arena);
}

void arena_free(Arena *arena) {
    for (ArenaBlock *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (Arena){0};
}
