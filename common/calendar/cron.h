/* The five fields of crontab(5), and when they fire. */
#pragma once

#include "common/calendar/zone.h"

enum {
    CRON_LAST_DAY = 0,  /* the bit of `days` for L */
    CRON_LAST_WEEK = 5, /* the week of `nth_weekdays` for 5L */
};

typedef struct Cron {
    bool at_boot; /* @reboot, which has no times and so nothing else */

    uint64_t nth_weekdays; /* seven bits for each week of the month, for 5#2 */
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value; Sunday is 0 */
    bool either_day; /* neither field of days starts with a star, so one of them is enough */

    /*
     * Neither the minute nor the hour starts with a star. Such a job runs once for each of its
     * times, even if the clocks skip or repeat it. Any other runs whenever they show a match.
     */
    bool fixed;
} Cron;

/*
 * The seed decides what each ~ picks, and 0 picks the lowest. It never decides whether the text is
 * taken. -ERANGE for an expression that would never fire.
 */
int cron_parse(const char *text, uint64_t seed, Cron *ret, Fault *fault);

bool cron_ever_fires(const Cron *cron);

/* The first firing that is later than `after`. Times are nanoseconds since 1970. */
uint64_t cron_next(const Cron *cron, const Zone *zone, uint64_t after);

/* How many of its times come later than `after` and up to `until`, in the last LIMIT_MISSED_SPAN.
 */
uint64_t cron_count(const Cron *cron, const Zone *zone, uint64_t after, uint64_t until);
