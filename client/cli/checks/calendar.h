/* What phasectl works out about a trigger's times by itself, with no daemon. */
#pragma once

#include "cli/command.h"
#include "common/calendar/cron.h"

// clang-format off
#define DRY_RUN_OPTIONS(help) \
    {"dry-run", OPTION_LONG_ONLY + 100, NULL, help}, \
    {"from", OPTION_LONG_ONLY + 101, "TIME", "For --dry-run: as if it were that time now"}
// clang-format on

typedef struct Calendar {
    Zone zone;
    Cron cron;
    uint64_t start, at; /* on the wall clock; the second is 0 without --at */
    ZoneTime absolute;  /* `at`, as the daemon gets it */
} Calendar;

/* Checks --at, --cron, --tz and --from. It turns --at into an absolute time, and says which. */
void calendar_resolve(Calendar *calendar, const Arguments *arguments);

/* Under --dry-run, prints the next firings and exits. */
void calendar_exit_if_dry(const Calendar *calendar, const Arguments *arguments);
