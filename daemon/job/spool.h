/*
 * Memory for small things that are freed in about the order in which they were made, such as one
 * client's queued events. They lie side by side in blocks, and a block goes with the last of them.
 * An emit to many clients would otherwise spend most of its time in malloc and in cache misses.
 * It is for the loop's thread alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* All zeros is an empty spool. */
typedef struct Spool {
    struct SpoolBlock *open;
} Spool;

/*
 * Not cleared, and aligned for a pointer. NULL if there is no memory. A spool that never
 * `has_others` at the time takes no block: most listeners hear one thing at a time.
 */
void *spool_alloc(Spool *spool, size_t size, bool has_others);
void spool_free(void *memory);

/* What has not been freed yet stays valid. */
void spool_close(Spool *spool);
