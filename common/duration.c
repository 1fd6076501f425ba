#include "common/duration.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "proto/limits.h"

#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_YEAR (36525 * (NS_PER_DAY / 100))
#define NS_PER_MONTH (NS_PER_YEAR / 12)

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

typedef struct Unit {
    uint64_t ns; /* on average */
    const char *symbol;
    const char *words[5]; /* each may also take a plural s */
} Unit;

static const Unit units[] = {
    {1, "ns", {"nsec", "nanosecond"}},
    {NS_PER_US, "us", {"usec", "microsecond", "\u00b5s", "\u03bcs"}}, /* micro sign and mu */
    {NS_PER_MS, "ms", {"msec", "millisecond", "milli"}},
    {NS_PER_S, "s", {"sec", "second"}},
    {NS_PER_MINUTE, "m", {"min", "minute"}},
    {NS_PER_HOUR, "h", {"hr", "hour"}},
    {NS_PER_DAY, "d", {"day"}},
    {7 * NS_PER_DAY, "w", {"wk", "week"}},
    {NS_PER_MONTH, "mo", {"mon", "month"}},
    {NS_PER_YEAR, "y", {"yr", "year"}},
};

static bool spells(const char *text, size_t length, const char *word) {
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

static const Unit *unit_find(const char *text, size_t length) {
    size_t singular = tolower((uint8_t)text[length - 1]) == 's' ? length - 1 : length;
    for (const Unit *unit = units; unit < units + ARRAY_SIZE(units); unit++) {
        if (spells(text, length, unit->symbol))
            return unit;
        for (const char *const *word = unit->words; *word; word++)
            if (spells(text, length, *word) || spells(text, singular, *word))
                return unit;
    }
    return NULL;
}

/* Text that was pasted from a document has no-break spaces too. */
static const char *skip_spaces(const char *at) {
    at += strspn(at, SPACES);
    while (strncmp(at, "\u00a0", 2) == 0)
        at += 2 + strspn(at + 2, SPACES);
    return at;
}

/* Past the comma or the "and" of "1 hour, 5 minutes and 3 seconds". */
static const char *skip_separator(const char *at) {
    const char *next = skip_spaces(*at == ',' ? at + 1 : at);
    if (strncasecmp(next, "and ", 4) == 0)
        next = skip_spaces(next + 4);
    return *next ? next : at;
}

/* Past a decimal number, or `at` itself if none is there. */
static const char *skip_number(const char *at) {
    const char *end = at + strspn(at, DIGITS);
    if (*end == '.' && (end > at || isdigit((uint8_t)end[1])))
        end += 1 + strspn(end + 1, DIGITS);
    return end;
}

/* The number times the unit, exactly. Beyond the limit, it is only some value beyond the limit. */
static uint64_t scale(const char *number, const char *end, uint64_t unit) {
    uint64_t whole = 0, fraction = 0;
    for (; number < end && *number != '.'; number++) {
        if (whole > LIMIT_DURATION / 10)
            return LIMIT_DURATION + 1;
        whole = whole * 10 + (uint64_t)(*number - '0') * unit;
    }
    while (--end > number)
        fraction = (fraction + (uint64_t)(*end - '0') * unit + 9) / 10;
    return whole + fraction;
}

/* False if the part is no whole number of days, weeks, months or years. */
static bool add_to_calendar(Interval *interval, const Unit *unit, uint64_t part) {
    if (unit->ns < NS_PER_DAY || part % unit->ns != 0)
        return false;
    if (unit->ns < NS_PER_MONTH)
        interval->days += (int)(part / NS_PER_DAY);
    else
        interval->months += (int)(part / NS_PER_MONTH);
    return true;
}

/* NULL, or what is wrong with the text. */
static const char *add_parts(const char *text, bool by_calendar, Interval *interval) {
    const char *at = skip_spaces(text);
    bool after_capital_h = false; /* systemd has no H, so the M of 1H30M has only one reading */
    uint64_t total = 0;

    if (*at == '-')
        return "is negative";
    if (*at == '+')
        at++;

    for (bool first = true;; first = false) {
        const char *number = at, *end = skip_number(number);
        if (end == number)
            return "is not a duration, such as 10ms, 1.5s or 1h30m";
        if (*end == ',' || *end == ':')
            return "is ambiguous: write a fraction as in 1.5s, and parts as in 1h30m";

        const char *word = skip_spaces(end);
        size_t length = strcspn(word, DIGITS SPACES ".,");
        at = skip_spaces(word + length);
        if (length == 0 && (!first || *at))
            return "is ambiguous: give each number its unit, as in 1h30m";
        const Unit *unit = length ? unit_find(word, length) : unit_find("s", 1);
        if (!unit)
            return "has an unknown unit: the units are ns, us, ms, s, m, h, d, w and y";
        if (length == 1 && *word == 'M' && !after_capital_h)
            return "is ambiguous: M is a month to systemd, so write m for minutes";
        after_capital_h = length == 1 && *word == 'H';

        uint64_t part = scale(number, end, unit->ns);
        total += part;
        if (total > LIMIT_DURATION)
            return "is longer than the limit of 100 years";
        if (!by_calendar || !add_to_calendar(interval, unit, part)) {
            if (unit->ns == NS_PER_MONTH)
                return "is ambiguous: months differ in length, so give days";
            interval->ns += part;
        }
        if (!*at)
            return NULL;
        at = skip_separator(at);
    }
}

_Static_assert(LIMIT_DURATION == 100 * NS_PER_YEAR, "the message above names the limit");

static int parse(const char *text, bool by_calendar, Interval *ret, Fault *fault) {
    *ret = (Interval){0};
    const char *flaw = add_parts(text, by_calendar, ret);
    if (flaw)
        return fault_set(fault, EINVAL, "\"%.60s\" %s", text, flaw);
    return 0;
}

int duration_parse(const char *text, uint64_t *ret_ns, Fault *fault) {
    Interval interval;

    int r = parse(text, false, &interval, fault);
    if (r == 0)
        *ret_ns = interval.ns;
    return r;
}

int interval_parse(const char *text, Interval *ret, Fault *fault) {
    return parse(text, true, ret, fault);
}

DurationText duration_format(uint64_t ns) {
    const Unit *unit = units;
    while (unit->ns < NS_PER_DAY && unit[1].ns <= ns)
        unit++;
    uint64_t whole = ns / unit->ns, rest = ns % unit->ns;

    DurationText out;
    if (unit->ns > NS_PER_S && rest >= unit[-1].ns)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s %" PRIu64 "%s", whole, unit->symbol,
                 rest / unit[-1].ns, unit[-1].symbol);
    else if (unit->ns <= NS_PER_S && rest * 100 >= unit->ns)
        snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%02" PRIu64 "%s", whole,
                 rest * 100 / unit->ns, unit->symbol);
    else
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", whole, unit->symbol);
    return out;
}
