#include "job/spool.h"

#include "common/macros.h"

enum {
    BLOCK_SIZE = 4096,
    LARGEST_SHARED = BLOCK_SIZE / 8, /* bounds the room that is wasted at a block's end */
    MOST_SPARES = 512,
};

typedef struct SpoolBlock {
    size_t references; /* its items, and the spool while it is the open one */
    size_t used, size;
    char bytes[];
} SpoolBlock;

typedef struct Item {
    SpoolBlock *block;
    char bytes[];
} Item;

/* Else free() would return each burst's pages to the kernel, for the next one to fault them in. */
static SpoolBlock *spares[MOST_SPARES];
static size_t spare_count;

static SpoolBlock *block_new(size_t size, size_t references) {
    SpoolBlock *block = size == BLOCK_SIZE && spare_count > 0 ? spares[--spare_count]
                                                              : malloc(sizeof(*block) + size);
    if (block)
        *block = (SpoolBlock){.references = references, .size = size};
    return block;
}

static void block_drop(SpoolBlock *block) {
    if (!block || --block->references > 0)
        return;
    if (block->size == BLOCK_SIZE && spare_count < MOST_SPARES)
        spares[spare_count++] = block;
    else
        free(block);
}

static SpoolBlock *block_with_room(Spool *spool, size_t size, bool has_others) {
    if (size > LARGEST_SHARED || (!spool->open && !has_others))
        return block_new(size, 0);
    if (!spool->open || spool->open->used + size > BLOCK_SIZE) {
        block_drop(spool->open);
        spool->open = block_new(BLOCK_SIZE, 1);
    }
    return spool->open;
}

void *spool_alloc(Spool *spool, size_t size, bool has_others) {
    size = sizeof(Item) + roundup(size, sizeof(Item));
    SpoolBlock *block = block_with_room(spool, size, has_others);
    if (!block)
        return NULL;

    Item *item = (Item *)(block->bytes + block->used);
    item->block = block;
    block->used += size;
    block->references++;
    return item->bytes;
}

void spool_free(void *memory) {
    block_drop(CONTAINER_OF(memory, Item, bytes)->block);
}

void spool_close(Spool *spool) {
    block_drop(spool->open);
    spool->open = NULL;
}
