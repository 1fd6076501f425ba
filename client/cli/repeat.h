/* The options that give a stored command its trigger, and say how its firings become runs. */
#pragma once

#include "cli/trigger.h"

/* Above the keys of policies. */
enum {
    REPEAT_OVERLAP = 4 * OPTION_LONG_ONLY,
    REPEAT_MISSED,
    REPEAT_NOW,
};

// clang-format off
#define REPEAT_OPTIONS \
    {"overlap", REPEAT_OVERLAP, "HOW", "While a run lasts: skip, queue, restart or allow"}, \
    {"missed", REPEAT_MISSED, "HOW", "After downtime: run once (the default), or skip"}, \
    {"now", REPEAT_NOW, NULL, "With a trigger that repeats: also run once at the start"}
// clang-format on

/* Takes the option that was just read. False if it is not one of REPEAT_OPTIONS. */
bool repeat_read_option(Pb__Exec *exec, const Arguments *arguments, int key);

/* Puts the finished trigger, if there is one, into the command. `frame` then holds it. */
void repeat_finish(Pb__Exec *exec, const Trigger *trigger, Buffer *frame,
                   const Arguments *arguments);
