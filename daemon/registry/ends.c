#include "registry/ends.h"

#include "registry/messages/message.h"
#include "registry/registry.h"

_Static_assert(BUNDLE_MESSAGES <= UINT8_MAX, "a row's count of one state takes a byte");

static uint64_t one_in(Pb__State state) {
    unsigned place = (unsigned)state - PB__STATE__STATE_OK;
    return place < END_STATES ? UINT64_C(1) << place * CHAR_BIT : 0;
}

uint64_t ends_of(const Entry *entry) {
    uint64_t ends = 0;

    if (entry->removed)
        return 0;
    if (!entry->bundle)
        return one_in(entry->progress.state);
    for (uint32_t i = 0; i < entry->bundle->count; i++) {
        const Pb__Standing *standing = &entry->bundle->messages[i].standing;
        ends += standing->removed ? 0 : one_in(standing->state);
    }
    return ends;
}

void ends_recount(Entry *entry) {
    uint64_t before = entry->counted_ends, after = entry->counted_ends = ends_of(entry);

    for (size_t i = 0; before != after; i++, before >>= CHAR_BIT, after >>= CHAR_BIT)
        entry->registry->ends[i] += (after & UINT8_MAX) - (before & UINT8_MAX);
}

int ends_load(void *registry, const Value *columns, size_t count) {
    for (size_t i = 0; i < END_STATES; i++)
        ((Registry *)registry)->ends[i] = columns[i].integer;
    return 0;
}
