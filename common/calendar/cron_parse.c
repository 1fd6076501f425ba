#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/calendar/cron.h"
#include "common/calendar/words.h"

typedef struct CronField {
    const char *name;
    int least, most;
    int (*by_name)(const char *word, size_t length);
} CronField;

enum {
    MINUTES,
    HOURS,
    DAYS,
    MONTHS,
    WEEKDAYS,
    FIELD_COUNT,
    LATE_SUNDAY = 7,
};

static const CronField fields[FIELD_COUNT] = {
    {"minute", 0, 59, NULL},
    {"hour", 0, 23, NULL},
    {"day of the month", 1, 31, NULL},
    {"month", 1, 12, word_month},
    {"day of the week", 0, LATE_SUNDAY, word_weekday},
};

static const char *expand(const char *text) {
    static const char *const shorthands[][2] = {
        {"yearly", "0 0 1 1 *"}, {"annually", "0 0 1 1 *"}, {"monthly", "0 0 1 * *"},
        {"weekly", "0 0 * * 0"}, {"daily", "0 0 * * *"},    {"midnight", "0 0 * * *"},
        {"hourly", "0 * * * *"},
    };
    size_t length = word_length(text);

    for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++)
        if (strlen(shorthands[i][0]) == length && !*word_skip_spaces(text + length) &&
            strncasecmp(text, shorthands[i][0], length) == 0)
            return shorthands[i][1];
    return NULL;
}

/* -1 unless it is one of the field's values. */
static int read_value(const CronField *field, const char **at) {
    const char *word = *at;

    if (isdigit((uint8_t)*word)) {
        int value = word_number(at);
        return value >= field->least && value <= field->most ? value : -1;
    }
    *at += word_length(word);
    if (field->by_name)
        return field->by_name(word, (size_t)(*at - word));
    return -1;
}

/* One item of a list. Returns what is wrong with it, or NULL. */
static const char *read_range(const CronField *field, const char **at, bool any_step,
                              uint64_t *set) {
    int first = field->least, last = field->most, step = 1;

    if (**at == '*') {
        ++*at;
    } else {
        first = read_value(field, at);
        if (**at == '-') {
            ++*at;
            last = read_value(field, at);
        } else if (**at != '/') {
            last = first;
        }
    }
    if (first < 0 || last < 0)
        return "is not valid";
    if (field == &fields[WEEKDAYS] && first > 0 && last == 0) /* as in fri-sun */
        last = LATE_SUNDAY;
    if (first > last)
        return "has a range that runs backwards";
    if (**at == '/') {
        ++*at;
        step = word_number(at);
    }
    if (step < 1 || (step > field->most + 1 && !any_step))
        return "has a step that is zero or too long";
    for (int value = first; value <= last; value += step)
        *set |= UINT64_C(1) << value;
    return NULL;
}

static const char *skip_field(const char *at) {
    while (*at && word_skip_spaces(at) == at)
        at++;
    return at;
}

/*
 * A step beyond the field leaves only its first value. On its own, that is a mistake for a period.
 * In a list, or where both fields of days are given, it is how crontabs get a leading star.
 */
static int read_field(const CronField *field, const char *text, bool joins_days, uint64_t *set,
                      Fault *fault) {
    const char *at = text, *end = skip_field(text), *flaw;
    bool any_step = joins_days || memchr(text, ',', (size_t)(end - text));

    while (!(flaw = read_range(field, &at, any_step, set)) && *at == ',')
        at++;
    if (!flaw && at == end)
        return 0;
    return fault_set(fault, EINVAL, "the %s \"%.*s\" %s: it goes from %d to %d", field->name,
                     (int)MIN(end - text, 60), text, flaw ? flaw : "is not valid", field->least,
                     field->most);
}

static bool is_bare_star(const char *text) {
    return *text == '*' && skip_field(text) == text + 1;
}

static bool ever_fires(const Cron *cron) {
    static const int longest[] = {0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    for (int month = 1; month <= 12; month++)
        if (cron->months >> month & 1 && __builtin_ctzll(cron->days) <= longest[month])
            return true;
    return cron->either_day;
}

static int read_fields(const char *text, Cron *ret, Fault *fault) {
    const char *starts[FIELD_COUNT];
    uint64_t sets[FIELD_COUNT] = {0};
    size_t count = 0;

    for (const char *at = text; *at; at = word_skip_spaces(skip_field(at)), count++)
        if (count < FIELD_COUNT)
            starts[count] = at;
    if (count != FIELD_COUNT)
        return fault_set(fault, EINVAL,
                         "\"%.60s\" has %zu field%s, and cron takes five: minute, hour, day of the "
                         "month, month and day of the week%s",
                         text, count, count == 1 ? "" : "s",
                         count > FIELD_COUNT ? ", with no seconds, year or command" : "");

    bool has_both_days = !is_bare_star(starts[DAYS]) && !is_bare_star(starts[WEEKDAYS]);
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        bool joins_days = has_both_days && (i == DAYS || i == WEEKDAYS);
        if (read_field(&fields[i], starts[i], joins_days, &sets[i], fault) < 0)
            return -EINVAL;
    }

    *ret = (Cron){
        .minutes = sets[MINUTES],
        .hours = sets[HOURS],
        .days = sets[DAYS],
        .months = sets[MONTHS],
        .weekdays = sets[WEEKDAYS] | sets[WEEKDAYS] >> LATE_SUNDAY,
        .either_day = *starts[DAYS] != '*' && *starts[WEEKDAYS] != '*',
        .fixed = *starts[MINUTES] != '*' && *starts[HOURS] != '*',
    };
    if (!ever_fires(ret))
        return fault_set(fault, EINVAL, "\"%.60s\" never fires: none of its months has such a day",
                         text);
    return 0;
}

int cron_parse(const char *text, Cron *ret, Fault *fault) {
    if (strlen(text) > LIMIT_TIME_TEXT)
        return fault_set(fault, EINVAL, "the expression is longer than %zu bytes", LIMIT_TIME_TEXT);
    text = word_skip_spaces(text);
    if (*text != '@')
        return read_fields(text, ret, fault);

    const char *expansion = expand(text + 1);
    if (expansion)
        return read_fields(expansion, ret, fault);
    if (strncasecmp(text, "@reboot", strlen("@reboot")) == 0)
        return fault_set(fault, EINVAL,
                         "@reboot is not a time, and the daemon need not start at boot: "
                         "use a systemd unit for that");
    return fault_set(fault, EINVAL,
                     "\"%.60s\" is not one of: @hourly, @daily, @midnight, @weekly, @monthly, "
                     "@yearly, @annually",
                     text);
}
