#include "common/heap.h"

#include "tests/unit/suite.h"

typedef struct Item {
    HeapNode node;
    long key;
    bool inside;
} Item;

static size_t comparisons;

static bool precedes(const HeapNode *a, const HeapNode *b) {
    comparisons++;
    return CONTAINER_OF(a, Item, node)->key < CONTAINER_OF(b, Item, node)->key;
}

static void toggle(Heap *heap, Item *item) {
    item->inside = !item->inside;
    if (item->inside) {
        item->key = random() % 100;
        heap_add(heap, &item->node);
    } else {
        heap_remove(heap, &item->node);
    }
}

START_TEST(agrees_with_a_search_of_all_items) {
    static Item items[200];
    Heap heap = {.precedes = precedes};

    for (int step = 0; step < 20000; step++) {
        bool take_first = heap.first && random() % 4 == 0;
        toggle(&heap, take_first ? CONTAINER_OF(heap.first, Item, node)
                                 : &items[(size_t)random() % ARRAY_SIZE(items)]);

        const Item *least = NULL;
        size_t count = 0;
        for (const Item *item = items; item < items + ARRAY_SIZE(items); item++) {
            count += item->inside;
            if (item->inside && (!least || item->key < least->key))
                least = item;
        }
        const Item *first = heap.first ? CONTAINER_OF(heap.first, Item, node) : NULL;
        ck_assert_uint_eq(heap.count, count);
        ck_assert(least ? first && first->inside && first->key == least->key : !first);
    }
}

/* A queue's jobs come in order, which makes one node the parent of all the others. */
START_TEST(drains_sorted_input_in_logarithmic_steps) {
    static Item items[1 << 16];
    Heap heap = {.precedes = precedes};
    size_t taken = 0;

    for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
        items[i].key = (long)i;
        heap_add(&heap, &items[i].node);
    }
    while (taken < ARRAY_SIZE(items) && heap.first == &items[taken].node)
        heap_remove(&heap, &items[taken++].node);
    ck_assert_uint_eq(taken, ARRAY_SIZE(items));
    ck_assert_ptr_null(heap.first);
    ck_assert_uint_lt(comparisons, 16 * ARRAY_SIZE(items));
}

int main(void) {
    return RUN_TESTS("heap", agrees_with_a_search_of_all_items,
                     drains_sorted_input_in_logarithmic_steps);
}
