#include "common/arena.h"

#include <string.h>

#include "common/macros.h"
#include "common/pages.h"

enum {
    ALIGNMENT = 8,
    SMALLEST_BLOCK = 496, /* holds a typical job's description */
    LARGEST_BLOCK = 64 << 10,
    LARGEST_KEPT = 256 << 10,
};

typedef struct ArenaBlock {
    struct ArenaBlock *older;
    size_t size;
    char bytes[];
} ArenaBlock;

static ArenaBlock *add_block(Arena *arena, ArenaBlock **place, size_t size) {
    ArenaBlock *block = malloc(sizeof(*block) + size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    pages_prefer_huge(block, sizeof(*block) + size);
    block->older = *place;
    block->size = size;
    *place = block;
    arena->size += size;
    return block;
}

void *arena_alloc(Arena *arena, size_t size) {
    size = roundup(MAX(size, 1), (size_t)ALIGNMENT);

    if (size > arena->room) {
        size_t usual = MIN(MAX(arena->size, SMALLEST_BLOCK), LARGEST_BLOCK);

        /* A large allocation gets a block of its own, so that the current one is not wasted. */
        if (size > usual / 2 && arena->blocks) {
            ArenaBlock *own = add_block(arena, &arena->blocks->older, size);
            return own ? own->bytes : NULL;
        }
        ArenaBlock *block = add_block(arena, &arena->blocks, MAX(size, usual));
        if (!block)
            return NULL;
        arena->next = block->bytes;
        arena->room = block->size;
    }

    void *memory = arena->next;
    arena->next += size;
    arena->room -= size;
    return memory;
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
    void *copy = arena_alloc(arena, size);
    if (copy && size > 0)
        memcpy(copy, bytes, size);
    return copy;
}

static void free_blocks(ArenaBlock *block) {
    while (block) {
        ArenaBlock *older = block->older;
        free(block);
        block = older;
    }
}

/* Keeps one block of the whole size, so that the next use need not fault its pages in again. */
void arena_reset(Arena *arena) {
    size_t size = arena->size;
    ArenaBlock *kept = arena->blocks;

    if (!kept || size > LARGEST_KEPT) {
        arena_free(arena);
        return;
    }
    if (kept->older) {
        arena_free(arena);
        kept = add_block(arena, &arena->blocks, size);
    }
    if (kept)
        *arena = (Arena){.blocks = kept, .next = kept->bytes, .room = size, .size = size};
    arena->failed = false;
}

void arena_free(Arena *arena) {
    free_blocks(arena->blocks);
    *arena = (Arena){0};
}
