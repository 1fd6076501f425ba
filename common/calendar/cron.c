#include "common/calendar/cron.h"

/* Each of the 14 calendars that a year can have comes up in the 28 years from 1972. */
#define CYCLE_START ((Civil)2 * 365 * DAY)
#define CYCLE_DAYS (28L * 366)
#define LONGEST_WAIT ((time_t)2 * CYCLE_DAYS * DAY) /* the year 2100 breaks the cycle */

/* ---- On a clock that never jumps ---- */

static bool has(uint64_t set, int64_t value) {
    return set >> value & 1;
}

static long count_below(uint64_t set, long value) {
    return __builtin_popcountll(set & ((UINT64_C(1) << value) - 1));
}

static Civil round_down(Civil civil, long unit) {
    return civil - (civil % unit + unit) % unit;
}

static int days_in_month(const struct tm *date) {
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return lengths[date->tm_mon] + (date->tm_mon == 1 && __isleap(date->tm_year + 1900));
}

static bool fires_on(const Cron *cron, const struct tm *date) {
    int days_left = days_in_month(date) - date->tm_mday, week = (date->tm_mday - 1) / 7;
    bool by_date =
        has(cron->days, date->tm_mday) || (days_left == 0 && has(cron->days, CRON_LAST_DAY));
    bool by_weekday =
        has(cron->weekdays, date->tm_wday) || has(cron->nth_weekdays, 7 * week + date->tm_wday) ||
        (days_left < 7 && has(cron->nth_weekdays, 7 * CRON_LAST_WEEK + date->tm_wday));
    return has(cron->months, date->tm_mon + 1) &&
           (cron->either_day ? by_date || by_weekday : by_date && by_weekday);
}

/* No further than the first of the next month. */
static void move_on(struct tm *date, int days) {
    date->tm_wday = (date->tm_wday + days) % 7;
    date->tm_mday += days;
    if (date->tm_mday <= days_in_month(date))
        return;
    date->tm_mday = 1;
    date->tm_mon = (date->tm_mon + 1) % 12;
    if (date->tm_mon == 0)
        date->tm_year++;
}

/* Days from that one until it next fires. The search gives up at `most` or soon after. */
static long days_to_pass(const Cron *cron, Civil day, long most) {
    struct tm date;
    long passed = 0;

    gmtime_r(&day, &date);
    while (passed < most && !fires_on(cron, &date)) {
        int days = has(cron->months, date.tm_mon + 1) ? 1 : days_in_month(&date) - date.tm_mday + 1;
        move_on(&date, days);
        passed += days;
    }
    return passed;
}

bool cron_ever_fires(const Cron *cron) {
    return days_to_pass(cron, CYCLE_START, CYCLE_DAYS) < CYCLE_DAYS;
}

static Civil first_match(const Cron *cron, Civil from) {
    Civil at = round_down(from + MINUTE - 1, MINUTE);

    for (;;) {
        Civil day = round_down(at, DAY);
        long days = days_to_pass(cron, day, CYCLE_DAYS);
        for (; days == 0 && at < day + DAY; at = round_down(at, HOUR) + HOUR) {
            uint64_t minutes = cron->minutes >> (at - day) % HOUR / MINUTE;
            if (minutes && has(cron->hours, (at - day) / HOUR))
                return at + (long)__builtin_ctzll(minutes) * MINUTE;
        }
        at = day + MAX(days, 1) * DAY;
    }
}

/* On a day on which it fires, before so many seconds have passed. */
static long matches_before(const Cron *cron, long seconds) {
    long minutes = (seconds + MINUTE - 1) / MINUTE, hour = minutes / 60;
    long count = count_below(cron->hours, hour) * count_below(cron->minutes, 60);

    if (has(cron->hours, hour))
        count += count_below(cron->minutes, minutes % 60);
    return count;
}

static long count_matches(const Cron *cron, Civil from, Civil end) {
    long count = 0;
    for (Civil day = round_down(from, DAY); from < end && day < end; day += DAY)
        if (days_to_pass(cron, day, 1) == 0)
            count += matches_before(cron, (long)MIN(end - day, DAY)) -
                     matches_before(cron, (long)MAX(from - day, 0));
    return count;
}

/* ---- In a zone ---- */

static time_t next_fixed(const Cron *cron, const Zone *zone, time_t after) {
    for (Civil civil = after + zone_offset(zone, after);;) {
        civil = first_match(cron, civil + 1);
        time_t due = zone_instant(zone, civil);
        if (due > after) /* else the hour is being repeated */
            return due;
    }
}

/*
 * 0 if the clocks skip all its times, as they do "* 2 * 3 0L" in Europe. It then counts as fixed.
 * Offsets differ by less than two days, so only a wait's first day and last two need a look.
 */
static time_t next_wildcard(const Cron *cron, const Zone *zone, time_t after) {
    for (time_t from = after + 1; from < after + LONGEST_WAIT;) {
        long offset = zone_offset(zone, from);
        time_t due = first_match(cron, from + offset) - offset;
        time_t end = zone_steady_until(zone, from, from + DAY);
        if (due < end)
            return due;
        from = zone_offset(zone, end) == offset ? MAX(end, due - 2 * DAY) : end;
    }
    return 0;
}

uint64_t cron_next(const Cron *cron, const Zone *zone, uint64_t after) {
    time_t second = (time_t)(after / NS_PER_S);

    time_t next = cron->fixed ? 0 : next_wildcard(cron, zone, second);
    if (!next)
        next = next_fixed(cron, zone, second);
    return (uint64_t)next * NS_PER_S;
}

/* The first time that the clocks have not shown before `at`. They may be repeating an hour. */
static Civil first_unshown(const Zone *zone, time_t at) {
    time_t earlier = at - 1 - DAY, jump = zone_steady_until(zone, earlier, at - 1);
    return MAX(jump + zone_offset(zone, earlier), at + zone_offset(zone, at - 1));
}

uint64_t cron_count(const Cron *cron, const Zone *zone, uint64_t after, uint64_t until) {
    time_t from = (time_t)(after / NS_PER_S) + 1, limit = (time_t)(until / NS_PER_S) + 1;
    long count = 0;

    from = MAX(from, limit - (time_t)(LIMIT_MISSED_SPAN / NS_PER_S));
    bool is_fixed = cron->fixed || !next_wildcard(cron, zone, from - 1);
    Civil reached = first_unshown(zone, from);
    while (from < limit) {
        long offset = zone_offset(zone, from);
        time_t end = zone_steady_until(zone, from, MIN(from + DAY, limit));
        count += count_matches(cron, is_fixed ? reached : from + offset, end + offset);
        reached = MAX(reached, end + offset);
        from = end;
    }
    return (uint64_t)count;
}
