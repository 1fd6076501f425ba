#include "common/calendar/cron.h"

#include <stdio.h>

#include "tests/unit/calendar.h"

static Cron parsed(const char *text) {
    Cron cron = {0};
    Fault fault = {0};
    ck_assert_msg(cron_parse(text, 0, &cron, &fault) == 0, "%s", fault.message);
    return cron;
}

static void assert_fires(const char *text, const char *from, const char *const times[]) {
    Zone zone = zone_named("Europe/Berlin");
    Cron cron = parsed(text);

    for (uint64_t at = time_in(&zone, from, 0); *times; times++) {
        at = cron_next(&cron, &zone, at);
        ck_assert_msg(at == time_in(&zone, *times, 0), "%s: %s", text, zone_format(&zone, at).text);
    }
}

START_TEST(reads_all_of_crontab) {
    for (const char *const *text =
             TEXTS("0 0 * * 0", "0 0 * * 7", "00 00 * * SUN", "@weekly", " @Weekly\r\n",
                   "0\t0  * jan-DEC sunday", "0-5/10 */24 * * 7-7");
         *text; text++)
        assert_fires(*text, "2027-01-01", TEXTS("2027-01-03", "2027-01-10"));
    assert_fires("0 0 * * sat-sun", "2027-01-01", TEXTS("2027-01-02", "2027-01-03", "2027-01-09"));
    assert_fires("5,40/15 9 * * *", "2027-01-01",
                 TEXTS("2027-01-01 9:05", "2027-01-01 9:40", "2027-01-01 9:55", "2027-01-02 9:05"));
    assert_fires("0 0 29 2 *", "2096-03-01", TEXTS("2104-02-29"));
}

START_TEST(either_day_will_do_unless_one_starts_with_a_star) {
    assert_fires("0 0 13 * fri", "2027-01-02", TEXTS("2027-01-08", "2027-01-13", "2027-01-15"));
    assert_fires("0 0 */2 * fri", "2027-01-02", TEXTS("2027-01-15", "2027-01-29"));
    assert_fires("0 0 30 2 mon", "2027-01-02", TEXTS("2027-02-01"));
}

START_TEST(a_long_step_gives_a_field_its_star) {
    for (const char *const *text = TEXTS("0 9 */100,1-7 * mon", "0 9 */32,1-7 * 1"); *text; text++)
        assert_fires(*text, "2027-01-02",
                     TEXTS("2027-01-04 9:00", "2027-02-01 9:00", "2027-03-01 9:00"));
    assert_fires("0 9 1-7 * */100", "2027-01-02", TEXTS("2027-01-03 9:00", "2027-02-07 9:00"));
    assert_fires("0 9 */100 * mon", "2027-03-02", TEXTS("2027-11-01 9:00"));
}

START_TEST(a_refusal_names_the_cause) {
    static const char *const cases[][2] = {
        {"0 0 30 2 *", "never"},    {"0 0 31 4,6 */2", "never"}, {"@rebooted", "one of"},
        {"0 * * * * *", "seconds"}, {"* * * *", "4 fields"},     {"", "0 fields"},
        {"60 * * * *", "minute"},   {"* 24 * * *", "hour"},      {"* * 0 * *", "of the month"},
        {"* * * * L", "\"L\""},     {"* * * 13 *", "month"},     {"* * * * 8", "week"},
        {"*/0 * * * *", "step"},    {"*/90 * * * *", "step"},    {"* 22-2 * * *", "backwards"},
        {"1, * * * *", "\"1,\""},   {"* * * * 1#6", "1#6"},      {"@daily x", "one of"},
        {"0 0 */45 * *", "step"},   {"0 0 */32 * 5#2", "never"}, {"9~3 * * * *", "backwards"},
        {"0 0 */0,1 * 1", "step"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Cron cron;
        Fault fault;
        ck_assert_msg(cron_parse(cases[i][0], 0, &cron, &fault) < 0, "took %s", cases[i][0]);
        ck_assert_msg(strstr(fault.message, cases[i][1]), "%s", fault.message);
    }
}

/* ---- Against a search that tries each minute ---- */

static bool matches(const Cron *cron, Civil civil) {
    struct tm at;
    gmtime_r(&civil, &at);
    int days = (int)(cron->days >> at.tm_mday & 1) + (int)(cron->weekdays >> at.tm_wday & 1);
    return cron->minutes >> at.tm_min & cron->hours >> at.tm_hour &
               cron->months >> (at.tm_mon + 1) & 1 &&
           days >= (cron->either_day ? 1 : 2);
}

static void write_field(FILE *out, long least, long most, long stars) {
    long a = least + random() % (most - least + 1), b = a + random() % (most - a + 1);
    long form = random() % (4 + stars), step = 1 + random() % 5;

    if (form == 0)
        fprintf(out, "%ld,%ld ", a, b);
    else if (form == 1)
        fprintf(out, "%ld-%ld/%ld ", a, b, step);
    else if (form == 2)
        fprintf(out, "%ld-%ld ", least, b);
    else
        fprintf(out, "*/%ld ", form == 3 ? step : 1);
}

/* Returns how many firings it compared. */
static long compare(const char *text, const Cron *cron, const Zone *zone, time_t start) {
    uint64_t from = (uint64_t)start * NS_PER_S, expected = cron_next(cron, zone, from), times = 0;
    Civil reached = 0; /* the latest time that the clocks have shown */
    long firings = 0;

    for (time_t at = start - 2L * HOUR; at < start + 6L * DAY; at += MINUTE) {
        Civil civil = at + zone_offset(zone, at);
        unsigned due = 0;
        for (Civil c = cron->fixed && reached ? reached + MINUTE : civil; c <= civil; c += MINUTE)
            due += matches(cron, c);
        reached = MAX(reached, civil);

        uint64_t now = (uint64_t)at * NS_PER_S;
        if (at > start && (due > 0) != (expected == now))
            ck_abort_msg("%s in %s at %s", text, zone->name, zone_format(zone, now).text);
        if (at > start && due) {
            expected = cron_next(cron, zone, now);
            times += due;
            firings++;
        }
    }
    uint64_t counted = cron_count(cron, zone, from, from + 6 * NS_PER_DAY - 1);
    ck_assert_msg(counted == times, "%s in %s from %ld", text, zone->name, start);
    return firings;
}

START_TEST(agrees_with_a_search_by_the_minute) {
    static const char *const changes[][2] = {
        {"Europe/Berlin", "2027-03-28"},       {"Europe/Berlin", "2027-10-31"},
        {"America/New_York", "2027-03-14"},    {"America/New_York", "2027-11-07"},
        {"Australia/Lord_Howe", "2027-04-04"}, {"Australia/Lord_Howe", "2027-10-03"},
        {"America/Sao_Paulo", "2018-02-18"},   {"America/Sao_Paulo", "2018-11-04"},
        {"Pacific/Apia", "2011-12-30"},        {"Asia/Kolkata", "2028-02-29"},
        {"Antarctica/Troll", "2027-10-31"},    {"Asia/Kathmandu", "1986-01-01"},
    };
    long firings = 0;

    srandom(1);
    for (size_t i = 0; i < 60 * ARRAY_SIZE(changes); i++) {
        const char *const *change = changes[i % ARRAY_SIZE(changes)];
        Zone zone = zone_named(change[0]);
        char text[100];
        FILE *out = fmemopen(text, sizeof(text), "w");
        write_field(out, 0, 59, 0);
        write_field(out, 0, 23, 0);
        write_field(out, 1, 28, 6);
        write_field(out, 1, 12, 20);
        write_field(out, 0, 7, 6);
        fclose(out);

        Cron cron = parsed(text);
        time_t start = (time_t)(time_in(&zone, change[1], 0) / NS_PER_S);
        firings += compare(text, &cron, &zone, start - (1 + random() % 5000) * MINUTE);
    }
    ck_assert_int_gt(firings, 100000);
}

START_TEST(remembered_offsets_are_those_of_the_c_library) {
    static const char *const names[] = {"Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia",
                                        "Africa/Casablanca", "AAA0BBB,J100/0,J200/1"};
    const time_t start = 1293840000, end = start + 2L * 366 * DAY; /* from 2011 */

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        Zone zone = zone_named(names[i]), other = zone_named("Asia/Tokyo");
        long changes = 0;
        struct tm parts;

        for (time_t at = start, next; at < end; at = next) {
            next = zone_steady_until(&zone, at, at + 25 * HOUR);
            long first = zone_offset(&zone, at), last = zone_offset(&zone, next - 1);
            ck_assert_int_eq(zone_offset(&other, at), 9 * HOUR);
            ck_assert_int_eq(first, last);

            zone_find_abbreviation(&zone, "", 0, at, &(long){0}); /* leaves the zone in $TZ */
            ck_assert_int_eq(localtime_r(&at, &parts)->tm_gmtoff, first);
            ck_assert_int_eq(localtime_r(&(time_t){next - 1}, &parts)->tm_gmtoff, last);
            changes += zone_offset(&zone, next) != last;
        }
        ck_assert_int_ge(changes, 4);
    }
}

START_TEST(a_rare_day_is_found_beyond_a_century_that_does_not_leap) {
    Zone zone = zone_named("UTC");
    Cron cron = parsed("0 0 */28 2 0#5"); /* a 29 February that is a Sunday */

    ck_assert_uint_eq(cron_next(&cron, &zone, time_in(&zone, "2088-03-01", 0)),
                      time_in(&zone, "2128-02-29", 0));
}

START_TEST(missed_times_are_counted_for_a_year_at_most) {
    Zone zone = zone_named("Europe/Berlin");
    Cron cron = parsed("* * * * *");
    ck_assert_uint_eq(cron_count(&cron, &zone, 0, time_in(&zone, "2027-06-01", 0)), 366L * 1440);
}

START_TEST(a_repeated_hour_does_not_count_a_fixed_time_again) {
    Zone zone = zone_named("Europe/Berlin");
    uint64_t again = time_in(&zone, "2027-10-31 02:15+01:00", 0);
    uint64_t later = time_in(&zone, "2027-10-31 03:45+01:00", 0);
    Cron fixed = parsed("30 2,3 * * *"), wildcard = parsed("30 * * * *");

    ck_assert_uint_eq(cron_count(&fixed, &zone, again, later), 1);
    ck_assert_uint_eq(cron_count(&wildcard, &zone, again, later), 2);
}

START_TEST(times_that_the_clocks_always_skip_fire_when_the_gap_ends) {
    Zone zone = zone_named("Europe/Berlin");
    Cron cron = parsed("*/30 2 * 3 0L");
    uint64_t now = time_in(&zone, "2027-01-01", 0), gap_end = time_in(&zone, "2027-03-28 03:00", 0);

    ck_assert_uint_eq(cron_next(&cron, &zone, now), gap_end);
    ck_assert_uint_eq(cron_count(&cron, &zone, now, gap_end), 2);
    ck_assert_uint_eq(cron_next(&cron, &zone, gap_end), time_in(&zone, "2028-03-26 03:00", 0));
}

START_TEST(a_long_wait_may_span_jumps_of_more_than_a_day) {
    Zone zone = zone_named("Pacific/Apia"); /* from -11:00 by way of -10:00 to +14:00 */
    Cron cron = parsed("* * 1 1 *");

    ck_assert_uint_eq(cron_next(&cron, &zone, time_in(&zone, "2011-09-09", 0)),
                      time_in(&zone, "2012-01-01", 0));
}

int main(void) {
    return zones_open()
               ?: RUN_TESTS("cron", reads_all_of_crontab,
                            either_day_will_do_unless_one_starts_with_a_star,
                            a_long_step_gives_a_field_its_star, a_refusal_names_the_cause,
                            agrees_with_a_search_by_the_minute,
                            remembered_offsets_are_those_of_the_c_library,
                            a_rare_day_is_found_beyond_a_century_that_does_not_leap,
                            missed_times_are_counted_for_a_year_at_most,
                            a_repeated_hour_does_not_count_a_fixed_time_again,
                            times_that_the_clocks_always_skip_fire_when_the_gap_ends,
                            a_long_wait_may_span_jumps_of_more_than_a_day);
}
