#include "common/calendar/moment.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "common/calendar/words.h"
#include "common/duration.h"
#include "proto/limits.h"

#define NOT_A_TIME \
    "is not a time, such as 17:30, 5pm, tomorrow 09:00, Fri 18:00 or 2027-03-01 08:00"
#define OUT_OF_RANGE "is not between the years 1970 and 2399"
#define WRONG_ABBREVIATION \
    "has an abbreviation that the time zone does not use then: give an offset, such as +02:00"
#define NO_SUCH_DATE "is a date that does not exist"

enum {
    ABSENT = -1,
    LONGEST_WAIT_DAYS = 8 * 366, /* for a 29 February */
};

/* What the text says. Its parts may come in any order, but each only once. */
typedef struct Reading {
    const char *at;
    const char *flaw;
    const Zone *zone;
    uint64_t now;
    int year, month, day, weekday, days_ahead, second_of_day;
    uint64_t fraction;
    bool has_offset, has_abbreviation, has_interval;
    long offset;
    Civil civil; /* what it resolved to, even if the clocks skip that */
} Reading;

static void refuse(Reading *reading, const char *flaw) {
    if (!reading->flaw)
        reading->flaw = flaw;
}

static void set(Reading *reading, int *part, int value) {
    if (*part != ABSENT)
        refuse(reading, NOT_A_TIME);
    *part = value;
}

/* ---- Reading ---- */

static bool take_word(Reading *reading, const char *word) {
    size_t length = strlen(word);
    if (strncasecmp(reading->at, word, length) != 0 || word_length(reading->at + length) > 0)
        return false;
    reading->at += length;
    return true;
}

/* Moves past one of the marks if a digit follows it. */
static bool take_mark(Reading *reading, const char *marks) {
    bool found = *reading->at && strchr(marks, *reading->at) && isdigit((uint8_t)reading->at[1]);
    if (found)
        reading->at++;
    return found;
}

static void read_fraction(Reading *reading) {
    if (take_mark(reading, ".,"))
        for (uint64_t unit = NS_PER_S / 10; isdigit((uint8_t)*reading->at); unit /= 10)
            reading->fraction += unit * (uint64_t)(*reading->at++ - '0');
}

static int read_sixtieths(Reading *reading) {
    const char *start = reading->at;
    int value = word_number(&reading->at);
    if (reading->at - start != 2 || value > 59)
        refuse(reading, "has minutes or seconds that are not from 00 to 59");
    return value;
}

/* The hours that "am" or "pm" adds, or ABSENT. */
static int read_half(Reading *reading) {
    reading->at = word_skip_spaces(reading->at);
    if (take_word(reading, "am") || take_word(reading, "a.m.") || take_word(reading, "a.m"))
        return 0;
    if (take_word(reading, "pm") || take_word(reading, "p.m.") || take_word(reading, "p.m"))
        return 12;
    return ABSENT;
}

static void set_time(Reading *reading, int hour, int seconds, int half) {
    bool exists = hour * HOUR + seconds <= DAY;

    if (half != ABSENT) {
        exists = hour >= 1 && hour <= 12;
        hour = hour % 12 + half;
    }
    if (!exists)
        refuse(reading, "has an hour that does not exist");
    set(reading, &reading->second_of_day, hour * HOUR + seconds);
}

static void read_time(Reading *reading, int hour) {
    int seconds = read_sixtieths(reading) * MINUTE;
    if (take_mark(reading, ":")) {
        seconds += read_sixtieths(reading);
        read_fraction(reading);
    }
    set_time(reading, hour, seconds, read_half(reading));
}

static void read_date(Reading *reading, int year) {
    set(reading, &reading->year, year);
    set(reading, &reading->month, word_number(&reading->at));
    if (!take_mark(reading, "-/."))
        refuse(reading, NOT_A_TIME);
    set(reading, &reading->day, word_number(&reading->at));
    take_mark(reading, "Tt_");
}

static void read_number(Reading *reading) {
    size_t digits = strspn(reading->at, WORD_DIGITS);
    int number = word_number(&reading->at);

    if (digits == 4 && take_mark(reading, "-/.")) {
        read_date(reading, number);
    } else if (digits == 4) {
        set(reading, &reading->year, number);
    } else if (digits > 2) {
        refuse(reading, NOT_A_TIME);
    } else if (take_mark(reading, ":")) {
        read_time(reading, number);
    } else if (take_mark(reading, "-/.")) {
        refuse(reading, "is ambiguous: write a date with the year first, as in 2027-03-01, or with "
                        "the month's name, and a time as in 17:30");
    } else {
        int half = read_half(reading);
        if (half != ABSENT)
            set_time(reading, number, 0, half);
        else
            set(reading, &reading->day, number);
    }
}

static bool take_filler(Reading *reading) {
    static const char *const fillers[] = {"at", "on", "of", "the", "st", "nd", "rd", "th"};
    for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
        if (take_word(reading, fillers[i]))
            return true;
    return false;
}

/* As `date` prints it. Only the zone's own count, since CST and IST each stand for several. */
static void read_abbreviation(Reading *reading, size_t length) {
    bool in_capitals = strspn(reading->at, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == length;

    if (reading->has_offset || reading->second_of_day == ABSENT)
        refuse(reading, NOT_A_TIME);
    else if (!zone_find_abbreviation(reading->zone, reading->at, length,
                                     (time_t)(reading->now / NS_PER_S), &reading->offset))
        refuse(reading, in_capitals && length <= 4 ? WRONG_ABBREVIATION : NOT_A_TIME);
    reading->has_offset = reading->has_abbreviation = true;
    reading->at += length;
}

static void read_word(Reading *reading) {
    size_t length = word_length(reading->at);
    int month = word_month(reading->at, length), weekday = word_weekday(reading->at, length);

    if (month > 0 || weekday >= 0) {
        set(reading, month > 0 ? &reading->month : &reading->weekday, MAX(month, weekday));
        reading->at += length;
        if (*reading->at == '.' || *reading->at == '-')
            reading->at++;
    } else if (take_word(reading, "today")) {
        set(reading, &reading->days_ahead, 0);
    } else if (take_word(reading, "tomorrow")) {
        set(reading, &reading->days_ahead, 1);
    } else if (take_word(reading, "noon")) {
        set_time(reading, 12, 0, ABSENT);
    } else if (take_word(reading, "midnight")) {
        set_time(reading, 0, 0, ABSENT);
    } else if (take_word(reading, "z") || take_word(reading, "utc") || take_word(reading, "gmt")) {
        if (reading->has_abbreviation)
            refuse(reading, NOT_A_TIME);
        reading->has_offset = true;
    } else if (take_word(reading, "next")) {
        refuse(reading, "is ambiguous: a day's name alone means the first such day to come, "
                        "and a week from now is \"now + 1 week\"");
    } else if (!take_filler(reading)) {
        read_abbreviation(reading, length);
    }
}

static void read_offset(Reading *reading) {
    bool fits =
        reading->second_of_day != ABSENT && reading->offset == 0 && !reading->has_abbreviation;
    const char *end = NULL;

    if (fits)
        end = zone_read_offset(reading->at, &reading->offset);
    if (end)
        reading->at = end;
    else
        refuse(reading, NOT_A_TIME);
    reading->has_offset = true;
}

static void read_parts(Reading *reading) {
    while (!reading->flaw && *(reading->at = word_skip_spaces(reading->at))) {
        const char *at = reading->at;
        if (isdigit((uint8_t)*at))
            read_number(reading);
        else if (word_length(at) > 0)
            read_word(reading);
        else if (*at == ',' || (strchr("-.", *at) && word_length(word_skip_spaces(at + 1)) > 0))
            reading->at++;
        else
            read_offset(reading);
    }

    bool has_date = reading->month != ABSENT;
    bool has_day = has_date || reading->weekday != ABSENT;
    if (has_date != (reading->day != ABSENT) || (!has_date && reading->year != ABSENT) ||
        (reading->days_ahead != ABSENT ? has_day : !has_day && reading->second_of_day == ABSENT))
        refuse(reading, NOT_A_TIME);
}

/* ---- Resolving ---- */

static uint64_t on_day(Reading *reading, const Zone *zone, Civil day) {
    Civil civil = day + MAX(reading->second_of_day, 0);
    time_t instant = zone_instant(zone, civil);
    bool in_gap = instant + zone_offset(zone, instant) != civil;

    reading->civil = civil;
    if (instant < 0 || reading->year >= LIMIT_YEAR)
        refuse(reading, OUT_OF_RANGE);
    return (uint64_t)instant * NS_PER_S + (in_gap ? 0 : reading->fraction);
}

static bool is_on_date(const Reading *reading, const struct tm *date) {
    return date->tm_mon + 1 == reading->month && date->tm_mday == reading->day;
}

static void check_weekday(Reading *reading, const struct tm *date) {
    if (reading->weekday != ABSENT && reading->weekday != date->tm_wday)
        refuse(reading, "has a day of the week that does not go with its date");
}

static uint64_t resolve_date(Reading *reading, const Zone *zone) {
    struct tm date = {
        .tm_year = reading->year - 1900, .tm_mon = reading->month - 1, .tm_mday = reading->day};

    Civil day = timegm(&date); /* which carries 30 February over into March */
    if (!is_on_date(reading, &date))
        refuse(reading, NO_SUCH_DATE);
    check_weekday(reading, &date);
    return on_day(reading, zone, day);
}

static uint64_t resolve_next(Reading *reading, const Zone *zone, uint64_t now) {
    time_t second = (time_t)(now / NS_PER_S);
    Civil today = (second + zone_offset(zone, second)) / DAY * DAY;

    if (reading->days_ahead != ABSENT)
        return on_day(reading, zone, today + (long)reading->days_ahead * DAY);
    /* From yesterday, since a gap may put one of its times off until today. */
    for (long ahead = today > DAY ? -1 : 0; ahead <= LONGEST_WAIT_DAYS; ahead++) {
        Civil day = today + ahead * DAY;
        struct tm date;
        gmtime_r(&day, &date);
        bool fits = reading->month != ABSENT
                        ? is_on_date(reading, &date)
                        : reading->weekday == ABSENT || reading->weekday == date.tm_wday;
        if (!fits)
            continue;
        uint64_t at = on_day(reading, zone, day);
        if (at > now) {
            check_weekday(reading, &date);
            return at;
        }
    }
    refuse(reading, NO_SUCH_DATE);
    return 0;
}

static uint64_t year_limit(void) {
    return (uint64_t)timegm(&(struct tm){.tm_year = LIMIT_YEAR - 1900, .tm_mday = 1});
}

static uint64_t read_epoch(Reading *reading) {
    char *end;
    uint64_t seconds = strtoull(reading->at, &end, 10);

    reading->at = end;
    read_fraction(reading);
    if (*word_skip_spaces(reading->at))
        refuse(reading, NOT_A_TIME);
    if (seconds >= year_limit())
        refuse(reading, OUT_OF_RANGE ": @ takes seconds");
    return seconds * NS_PER_S + reading->fraction;
}

static uint64_t read_instant(Reading *reading, uint64_t at) {
    time_t second = (time_t)(at / NS_PER_S);
    if (!reading->flaw)
        reading->civil = second + zone_offset(reading->zone, second);
    return at;
}

/* As in at(1), a day that the month lacks carries over into the next. */
static uint64_t add_interval(Reading *reading, const Zone *zone, uint64_t at,
                             const Interval *interval) {
    struct tm date;

    if (reading->flaw)
        return 0;
    if (interval->months > 0 || interval->days > 0) {
        gmtime_r(&reading->civil, &date);
        date.tm_mon += interval->months;
        date.tm_mday += interval->days;
        at = (uint64_t)zone_instant(zone, timegm(&date)) * NS_PER_S + at % NS_PER_S;
    }
    at += interval->ns;
    if (reading->has_interval && at / NS_PER_S >= year_limit())
        refuse(reading, OUT_OF_RANGE);
    return at;
}

static uint64_t resolve(Reading *reading, const Interval *interval) {
    Zone own = reading->has_offset ? zone_fixed(reading->offset) : *reading->zone;
    uint64_t at;

    if (reading->year != ABSENT)
        at = resolve_date(reading, &own);
    else
        at = resolve_next(reading, &own, reading->now);
    if (!reading->has_abbreviation)
        return add_interval(reading, &own, at, interval);
    if (zone_offset(reading->zone, (time_t)(at / NS_PER_S)) != reading->offset)
        refuse(reading, WRONG_ABBREVIATION);
    return add_interval(reading, reading->zone, at, interval);
}

static uint64_t read_moment(Reading *reading, const Interval *interval) {
    if (take_mark(reading, "@"))
        return add_interval(reading, reading->zone, read_instant(reading, read_epoch(reading)),
                            interval);
    if (take_word(reading, "now")) {
        if (*word_skip_spaces(reading->at))
            refuse(reading, "is neither now nor now plus a duration, as in now + 2 hours");
        return add_interval(reading, reading->zone, read_instant(reading, reading->now), interval);
    }
    read_parts(reading);
    if (reading->flaw)
        return 0;

    /* "4pm + 3 days" counts from today's 4pm, even if that has passed. */
    if (reading->has_interval && reading->month == ABSENT && reading->weekday == ABSENT &&
        reading->days_ahead == ABSENT) {
        reading->days_ahead = 0;
        uint64_t at = resolve(reading, interval);
        if (at > reading->now)
            return at;
        reading->days_ahead = 1;
    }
    return resolve(reading, interval);
}

/* What is wrong with the text, or NULL. `interval` is NULL if none follows it. */
static const char *read_text(const char *text, const Interval *interval, const Zone *zone,
                             uint64_t now, uint64_t *ret) {
    static const Interval none;
    Reading reading = {.at = word_skip_spaces(text), .zone = zone, .now = now};

    reading.year = reading.month = reading.day = reading.weekday = ABSENT;
    reading.days_ahead = reading.second_of_day = ABSENT;
    reading.has_interval = interval != NULL;
    *ret = read_moment(&reading, interval ? interval : &none);
    return reading.flaw;
}

/* After a time, a number with no unit is a mistyped offset. */
static bool has_unit(const char *plus) {
    const char *number = word_skip_spaces(plus + 1);
    return *word_skip_spaces(number + strspn(number, WORD_DIGITS ":")) != '\0';
}

/* A plus begins an offset if the text can be read so, and else an interval. */
int moment_parse(const char *text, const Zone *zone, uint64_t now, uint64_t *ret, Fault *fault) {
    char start[LIMIT_TIME_TEXT + 1];
    Interval interval;

    if (strlen(text) > LIMIT_TIME_TEXT)
        return fault_set(fault, EINVAL, "the time is longer than %zu bytes", LIMIT_TIME_TEXT);
    const char *flaw = read_text(text, NULL, zone, now, ret), *plus = strrchr(text, '+');
    bool from_now = strncasecmp(word_skip_spaces(text), "now", strlen("now")) == 0;
    if (flaw && plus && (from_now || has_unit(plus))) {
        snprintf(start, sizeof(start), "%.*s", (int)(plus - text), text);
        if (interval_parse(word_skip_spaces(plus + 1), &interval, fault) == 0)
            flaw = read_text(start, &interval, zone, now, ret);
        else if (from_now || !zone_read_offset(plus, &(long){0}))
            return fault_set(fault, EINVAL, "\"%.60s\" is not a time or now plus a duration: %s",
                             text, fault->message);
    }
    if (flaw)
        return fault_set(fault, EINVAL, "\"%.60s\" %s", text, flaw);
    return 0;
}

int moment_parse_future(const char *text, const Zone *zone, uint64_t now, uint64_t *ret,
                        Fault *fault) {
    int r = moment_parse(text, zone, now, ret, fault);
    if (r != 0)
        return r;
    if (*ret < now && now - *ret >= LIMIT_TIME_PAST)
        return fault_set(fault, EINVAL, "\"%.60s\" is in the past: it is now %s", text,
                         zone_format(zone, now - now % NS_PER_S).text);
    *ret = MAX(*ret, now);
    if (*ret - now > LIMIT_DURATION)
        return fault_set(fault, EINVAL, "\"%.60s\" is more than 100 years away", text);
    return 0;
}
