/* The commands that the daemon has offered: each may take the slot of one of its line. */
#pragma once

#include "keeper.pb-c.h"
#include "proto/base/arena.h"
#include "proto/base/list.h"

typedef struct Offer {
    List link;
    Pb__Start *start;
    Arena arena; /* holds both */
    char slot_variable[32];
} Offer;

/* Takes over the arena that holds `start`, unless it fails. 0 or -ENOMEM. */
int offers_add(List *offers, Arena *arena, Pb__Start *start);

/* The first of that line, made ready for that slot, or NULL. The caller frees it. */
Offer *offers_take(List *offers, uint64_t line, uint32_t slot);
void offer_free(Offer *offer);

bool offers_have(List *offers, uint64_t line, size_t count);
void offers_drop(List *offers);
