#include "keeper/offers.h"

#include <stdio.h>

#include "keeper/keeper.h"
#include "proto/frame.h"

int offers_add(List *offers, Arena *arena, Pb__Start *start) {
    Offer *offer = arena_alloc(arena, sizeof(*offer));
    if (!offer)
        return -ENOMEM;
    *offer = (Offer){.start = start, .arena = *arena};
    *arena = (Arena){0};
    list_append(offers, &offer->link);
    return 0;
}

static void set_slot(Offer *offer, uint32_t slot) {
    Pb__Start *start = offer->start;

    start->slot = slot;
    snprintf(offer->slot_variable, sizeof(offer->slot_variable), SLOT_VARIABLE "%u", slot);
    for (size_t i = 0; i < start->n_variables; i++)
        if (bytes_equal(start->variables[i], bytes_of_string(SLOT_VARIABLE "0")))
            start->variables[i] = bytes_of_string(offer->slot_variable);
}

Offer *offers_take(List *offers, uint64_t line, uint32_t slot) {
    LIST_EACH(Offer, offer, offers, link) {
        if (offer->start->line == line) {
            list_remove(&offer->link);
            set_slot(offer, slot);
            return offer;
        }
    }
    return NULL;
}

void offer_free(Offer *offer) {
    Arena arena = offer->arena;
    arena_free(&arena);
}

bool offers_have(List *offers, uint64_t line, size_t count) {
    LIST_EACH(Offer, offer, offers, link)
        count -= count > 0 && offer->start->line == line;
    return count == 0;
}

void offers_drop(List *offers) {
    for (Offer *offer; (offer = LIST_POP(offers, Offer, link));)
        offer_free(offer);
}
