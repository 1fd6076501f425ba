#include "common/heap.h"

static void hang(HeapNode **holder, HeapNode *node) {
    *holder = node;
    if (node)
        node->holder = holder;
}

/* Joins two trees. The root's `sibling` and `holder` are left for the caller to set. */
static HeapNode *meld(const Heap *heap, HeapNode *a, HeapNode *b) {
    if (!a || !b)
        return a ? a : b;
    HeapNode *root = heap->precedes(b, a) ? b : a;
    HeapNode *below = root == a ? b : a;
    hang(&below->sibling, root->child);
    hang(&root->child, below);
    return root;
}

/* In pairs from the left, and then the pairs from the right: that is what keeps trees shallow. */
static HeapNode *meld_siblings(const Heap *heap, HeapNode *node) {
    HeapNode *pairs = NULL, *tree = NULL;

    while (node) {
        HeapNode *partner = node->sibling, *rest = partner ? partner->sibling : NULL;
        HeapNode *pair = meld(heap, node, partner);
        pair->sibling = pairs;
        pairs = pair;
        node = rest;
    }
    while (pairs) {
        HeapNode *rest = pairs->sibling;
        tree = meld(heap, tree, pairs);
        pairs = rest;
    }
    return tree;
}

static void add_tree(Heap *heap, HeapNode *tree) {
    hang(&heap->first, meld(heap, heap->first, tree));
    if (heap->first)
        heap->first->sibling = NULL;
}

void heap_add(Heap *heap, HeapNode *node) {
    node->child = NULL;
    add_tree(heap, node);
    heap->count++;
}

void heap_remove(Heap *heap, HeapNode *node) {
    hang(node->holder, node->sibling);
    add_tree(heap, meld_siblings(heap, node->child));
    heap->count--;
}
