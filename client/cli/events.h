/* A connection's events on standard output: as JSON lines, or drawn to show the loop turning. */
#pragma once

#include <stdbool.h>

#include "proto/frame.h"

typedef struct EventPrinter {
    bool json;
    size_t name_width;
    uint64_t seq; /* events so far */
    uint64_t iteration;
    uint64_t client; /* of an observed event */
    Pb__Phase phase;
} EventPrinter;

/* Widens the drawing's column for a name that events will have. */
void events_expect(EventPrinter *printer, const char *name);

/* A line for each of the event's ids. */
void events_print(EventPrinter *printer, const Pb__Event *event);
