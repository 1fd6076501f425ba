/* An intrusive pairing heap: adding cannot fail, and any entry can leave. */
#pragma once

#include "common/macros.h"

typedef struct HeapNode {
    struct HeapNode *child, *sibling;
    struct HeapNode **holder; /* the pointer that points here */
} HeapNode;

typedef struct Heap {
    HeapNode *first;
    size_t count;
    bool (*precedes)(const HeapNode *a, const HeapNode *b);
} Heap;

void heap_add(Heap *heap, HeapNode *node);
void heap_remove(Heap *heap, HeapNode *node);
