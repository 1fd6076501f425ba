/* The jobs that a Listing describes, a page at a time. */
#pragma once

#include "engine/jobs/load.h"

/* For each id that matches. 0 goes on, 1 ends the page, and an error needs a fault. */
typedef int ListingVisitor(StoredJob *job, uint64_t id, void *context, Fault *fault);

/* Visits those above `*position`, and moves that on. 1 if more may follow, and 0 after the last. */
int listing_page(Engine *engine, const Pb__Listing *listing, uint64_t *position,
                 ListingVisitor *visit, void *context, Fault *fault);
