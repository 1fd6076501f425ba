/* Events on standard output, drawn to show the loop turning. */
#pragma once

#include <phase.h>

#include "proto/frame.h"

/* All zeros is one that has drawn nothing. */
typedef struct EventPrinter {
    size_t name_width;
    uint64_t count; /* of lines */
    uint64_t iteration;
    uint64_t client; /* of an observed event */
    Pb__Phase phase;
    Buffer page; /* events that wait for the rest of their page, whose names may be longer */
    Arena arena;
} EventPrinter;

/* Widens the column for a name that events will have. */
void events_expect(EventPrinter *printer, const char *name);

/* A line for the event that is in the details. */
void events_draw(EventPrinter *printer, const phase_event *event);
