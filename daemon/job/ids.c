#include "job/ids.h"

#include <stdlib.h>

typedef struct Slot {
    uint64_t first_id;
    struct Batch *batch; /* NULL in a gap */
} Slot;

static size_t slot_count(const Ids *ids) {
    return buffer_size(&ids->slots) / sizeof(Slot);
}

static int compare_slots(const void *left, const void *right) {
    const Slot *a = left, *b = right;
    return (a->first_id > b->first_id) - (a->first_id < b->first_id);
}

/* The last slot that begins at or before the id, or NULL. */
static Slot *slot_of(Ids *ids, uint64_t id) {
    Slot *slot = buffer_data(&ids->slots);
    size_t count = slot_count(ids);

    if (ids->unsorted)
        qsort(slot, count, sizeof(*slot), compare_slots);
    ids->unsorted = false;
    if (count == 0 || id < slot->first_id)
        return NULL;
    for (; count > 1; count -= count / 2)
        if (slot[count / 2].first_id <= id)
            slot += count / 2;
    return slot;
}

int ids_add(Ids *ids, uint64_t first_id, struct Batch *batch) {
    Slot *slot = buffer_reserve(&ids->slots, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    if (slot_count(ids) > 0 && slot[-1].first_id > first_id)
        ids->unsorted = true;
    *slot = (Slot){first_id, batch};
    ids->slots.end += sizeof(*slot);
    return 0;
}

static void close_gaps(Ids *ids) {
    Slot *slots = buffer_data(&ids->slots);
    size_t count = slot_count(ids), kept = 0;

    for (size_t i = 0; i < count; i++)
        if (slots[i].batch)
            slots[kept++] = slots[i];
    ids->slots.end = kept * sizeof(*slots);
    ids->gaps = 0;
}

void ids_remove(Ids *ids, uint64_t first_id) {
    Slot *slot = slot_of(ids, first_id);

    if (!slot || slot->first_id != first_id) /* there was no memory to add it */
        return;
    slot->batch = NULL;
    if (2 * ++ids->gaps > slot_count(ids))
        close_gaps(ids);
}

struct Batch *ids_find(Ids *ids, uint64_t id) {
    const Slot *slot = slot_of(ids, id);
    return slot ? slot->batch : NULL;
}
