/* The five fields of crontab(5), and when they fire. */
#pragma once

#include "common/calendar/zone.h"

typedef struct Cron {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value; Sunday is 0 */
    bool either_day; /* neither field of days starts with a star, so one of them is enough */

    /*
     * Neither the minute nor the hour starts with a star. Such a job runs once for each of its
     * times, even if the clocks skip or repeat it. Any other runs whenever they show a match.
     */
    bool fixed;
} Cron;

/* It refuses an expression that would never fire. */
int cron_parse(const char *text, Cron *ret, Fault *fault);

/* The first firing that is later than `after`. Times are nanoseconds since 1970. */
uint64_t cron_next(const Cron *cron, const Zone *zone, uint64_t after);

/* How many of its times come later than `after` and up to `until`, in the last LIMIT_MISSED_SPAN.
 */
uint64_t cron_count(const Cron *cron, const Zone *zone, uint64_t after, uint64_t until);
