#include "tests/unit/calendar.h"

#define NOW (1799920800 * NS_PER_S) /* Thursday 2027-01-14, 11:00 in Berlin */

static void assert_mean(const char *expected, const char *const texts[]) {
    Zone zone = zone_named("Europe/Berlin");
    for (; *texts; texts++) {
        ZoneTime got = zone_format(&zone, time_in(&zone, *texts, NOW));
        ck_assert_msg(strcmp(got.text, expected) == 0, "\"%s\" gave %s", *texts, got.text);
    }
}

static void assert_refused(const char *cause, const char *const texts[]) {
    Zone zone = zone_named("Europe/Berlin");
    for (; *texts; texts++) {
        uint64_t at;
        Fault fault;
        ck_assert_msg(moment_parse_future(*texts, &zone, NOW, &at, &fault) < 0, "took %s", *texts);
        ck_assert_msg(strstr(fault.message, cause), "%s", fault.message);
    }
}

START_TEST(a_time_of_day_is_its_next_occurrence) {
    assert_mean("2027-01-14T17:30:00+01:00",
                TEXTS("17:30", "5:30pm", "5:30 PM", "5:30\u202fp.m.", " 17:30:00\r\n", "16:30Z",
                      "today at 17:30", "Thu 17:30", "\ufeff17:30", "11:30-05:00"));
    assert_mean("2027-01-15T09:00:00+01:00", TEXTS("9:00", "9am", "tomorrow 09:00", "9 am Friday"));
    assert_mean("2027-01-15T11:00:00+01:00", TEXTS("11:00"));
    assert_mean("2027-01-14T12:00:00+01:00", TEXTS("noon", "12pm", "12:00 pm"));
    assert_mean("2027-01-15T00:00:00+01:00", TEXTS("Midnight", "12am", "24:00", "tomorrow", "fri"));
    assert_mean("2027-01-21T09:00:00+01:00", TEXTS("Thu 9:00", "thurs. 9am", "on THURSDAY, 9am"));
}

START_TEST(a_date_has_many_spellings) {
    assert_mean("2027-03-01T08:00:00+01:00",
                TEXTS("2027-03-01 08:00", "2027/03/01 8:00", "2027-3-1 8am", "1 Mar 2027 08:00",
                      "March 1st, 2027 at 8 am", "01-Mar-2027 08:00", "1 mar 8am", "@1803884400",
                      "2027-03-01T08:00:00+01:00", "2027-03-01t07:00:00z", "2027-03-01 07:00:00Z",
                      "2027-03-01T12:30+0530", "Mon, 01 Mar 2027 02:00:00 -0500",
                      "Mon Mar  1 07:00:00 UTC 2027", "2027-03-01T07:00:00.000Z"));
    assert_mean("2027-03-01T08:00:00.25+01:00", TEXTS("2027-03-01T07:00:00.25Z", "@1803884400.25"));
    assert_mean("2028-02-29T00:00:00+01:00", TEXTS("29 Feb", "2028-02-29"));
}

START_TEST(daylight_saving_gives_the_end_of_the_gap_and_the_first_of_two) {
    assert_mean("2027-03-28T03:00:00+02:00", TEXTS("2027-03-28 02:30", "2027-03-28 02:00:00.5"));
    assert_mean("2027-10-31T02:30:00+02:00", TEXTS("2027-10-31 02:30"));
    assert_mean("2027-10-31T02:30:00+01:00", TEXTS("2027-10-31 02:30+01:00"));
}

START_TEST(now_is_a_time) {
    Zone zone = zone_named("UTC");
    uint64_t at;
    Fault fault;

    assert_mean("2027-01-14T11:00:00+01:00", TEXTS("now", " NOW\n"));
    assert_mean("2027-01-14T12:30:00+01:00", TEXTS("now + 90 minutes", "now+1h30m"));
    assert_refused("now plus a duration", TEXTS("now +", "now - 1h", "now 17:30", "now + 1h30"));
    ck_assert_int_eq(moment_parse_future("today 09:59:58", &zone, NOW, &at, &fault), 0);
    ck_assert_uint_eq(at, NOW);
}

START_TEST(days_months_and_years_go_by_the_calendar) {
    assert_mean("2027-04-14T11:00:00+02:00",
                TEXTS("now + 90 days", "now + 3 months", "now+12w 6d", "@1799920800 + 3mo",
                      "Thu Jan 14 11:00:00 CET 2027 + 3 months"));
    assert_mean("2029-01-14T11:00:00+01:00", TEXTS("now + 2 years", "now + 1y 12 months"));
    assert_mean("2027-03-28T12:00:00+02:00", TEXTS("2027-03-27 12:00 + 1 day"));
    assert_mean("2027-03-28T13:00:00+02:00",
                TEXTS("2027-03-27 12:00 + 24h", "2027-03-27 12:00+01:00 + 1 day"));
    assert_mean("2027-03-28T03:00:00+02:00", TEXTS("2027-03-27 02:30 + 1 day"));
    assert_mean("2027-03-29T02:30:00+02:00", TEXTS("2027-03-28 02:30 + 1 day"));
    assert_mean("2027-03-03T00:00:00+01:00", TEXTS("31 Jan + 1 month"));
    assert_mean("2027-01-15T23:00:00+01:00", TEXTS("now + 1.5 days", "now + 1 day 12 hours"));
    assert_refused("ambiguous", TEXTS("now + 1M", "now +10M", "4pm + 1M", "now + 1.5 months"));
    assert_refused("1970", TEXTS("2399-01-01 + 2 years"));
}

START_TEST(a_time_of_day_plus_a_duration_counts_from_today) {
    assert_mean("2027-01-17T16:00:00+01:00", TEXTS("4pm + 3 days", "16:00+3d", "4pm Fri + 2 days"));
    assert_mean("2027-01-24T09:00:00+01:00", TEXTS("9am + 10 days", "9am +10 days"));
    assert_mean("2027-01-14T12:00:00+01:00", TEXTS("9am + 3 hours"));
    assert_mean("2027-01-15T10:00:00+01:00", TEXTS("9am + 1 hour"));
    assert_mean("2027-01-18T03:00:00+01:00", TEXTS("12:00 +10 mon")); /* an offset, and Monday */
}

START_TEST(the_output_of_date_is_read) {
    assert_mean("2027-03-01T08:00:00+01:00",
                TEXTS("Mon Mar  1 08:00:00 CET 2027", "Mon 01 Mar 2027 08:00:00 AM CET",
                      "Mon Mar  1 04:00:00 -03 2027", "1 mar 8am cet"));
    assert_mean("2027-10-31T02:30:00+02:00", TEXTS("Sun Oct 31 02:30:00 CEST 2027"));
    assert_mean("2027-10-31T02:30:00+01:00", TEXTS("Sun Oct 31 02:30:00 CET 2027"));
    assert_refused("abbreviation", TEXTS("17:30 EST", "1 Jul 17:30 CET"));
}

START_TEST(a_refusal_names_the_cause) {
    assert_refused("ambiguous", TEXTS("03/04/2027", "3.4.2027", "03-04-27", "17.30", "next fri"));
    assert_refused("does not exist", TEXTS("2027-02-29", "2027-13-01", "31 Apr", "2027-01-00",
                                           "25:00", "24:01", "13pm", "0am"));
    assert_refused("00 to 59", TEXTS("17:60", "17:5", "17:30:61"));
    assert_refused("day of the week", TEXTS("Tue 1 Mar 2027", "Tue 1 Mar"));
    assert_refused("past", TEXTS("2026-12-31", "today 10:59", "today 10:59:57", "@0", "today"));
    assert_refused("100 years", TEXTS("2200-01-01"));
    assert_refused("1970", TEXTS("1969-01-01", "9999-01-01", "@1803884400000"));
    assert_refused("not a time",
                   TEXTS("", "17", "1730", "soon", "17:30 18:30", "Mar", "@", "@1x", "tomorrow fri",
                         "17:30 CET CET", "2027-03", "17:30+25", "-"));
}

static long offset_of(const char *chosen, const char *variable) {
    Zone zone;
    Fault fault;
    if (zone_find(chosen, variable, &zone, &fault) < 0)
        return -1;
    return zone_offset(&zone, 1814400000); /* in July */
}

START_TEST(zones_are_found_or_refused) {
    for (const char *const *name = TEXTS("Europe/Berlin", "europe/BERLIN", ":Europe/Berlin",
                                         "CET-1CEST,M3.5.0,M10.5.0/3", "<+02>-2", "+02:00");
         *name; name++)
        ck_assert_int_eq(offset_of(*name, "Asia/Tokyo"), 7200);
    for (const char *const *name = TEXTS("Europe/Berln", "Europe", "CEST", "zone.tab", "UTC+2",
                                         "/dev/null", "CET-1CEST,M13.5.0,M10.5.0", " ");
         *name; name++)
        ck_assert_int_eq(offset_of(*name, ""), -1);
    ck_assert_int_eq(offset_of("", "Asia/Kolkata"), 19800);
    ck_assert_int_eq(offset_of("", "UTC+2"), -7200);
    ck_assert_int_eq(offset_of("utc", ""), 0);
}

START_TEST(the_environment_is_put_back) {
    zones_close();
    setenv("TZ", "Asia/Tokyo", true);
    ck_assert_int_eq(zones_open(), 0);
    offset_of("", "");
    ck_assert_ptr_null(getenv("TZ"));
    zones_close();
    ck_assert_str_eq(getenv("TZ"), "Asia/Tokyo");
    ck_assert_ptr_null(getenv("NO_TZ"));
}

int main(void) {
    return zones_open()
               ?: RUN_TESTS("moment", a_time_of_day_is_its_next_occurrence,
                            a_date_has_many_spellings, now_is_a_time, the_output_of_date_is_read,
                            daylight_saving_gives_the_end_of_the_gap_and_the_first_of_two,
                            days_months_and_years_go_by_the_calendar,
                            a_time_of_day_plus_a_duration_counts_from_today,
                            a_refusal_names_the_cause, zones_are_found_or_refused,
                            the_environment_is_put_back);
}
