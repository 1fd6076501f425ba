#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/calendar/cron.h"
#include "common/calendar/words.h"

typedef struct CronField {
    const char *name;
    int least, most;
    int most_picked; /* by a ~ with no end: every month has a 28th, and Sunday counts once */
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
    {"minute", 0, 59, 59, NULL},
    {"hour", 0, 23, 23, NULL},
    {"day of the month", 1, 31, 28, NULL},
    {"month", 1, 12, 12, word_month},
    {"day of the week", 0, LATE_SUNDAY, 6, word_weekday},
};

typedef struct CronReader {
    uint64_t sets[FIELD_COUNT], nth_weekdays;
    uint64_t seed;
} CronReader;

static bool is_word(const char *text, const char *word) {
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 && !*word_skip_spaces(text + length);
}

static const char *expand(const char *text) {
    static const char *const shorthands[][2] = {
        {"yearly", "0 0 1 1 *"}, {"annually", "0 0 1 1 *"}, {"monthly", "0 0 1 * *"},
        {"weekly", "0 0 * * 0"}, {"daily", "0 0 * * *"},    {"midnight", "0 0 * * *"},
        {"hourly", "0 * * * *"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++)
        if (is_word(text, shorthands[i][0]))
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

/* One of so many values, from 0. The constant is that of Knuth's MMIX generator. */
static int pick(CronReader *reader, int count) {
    reader->seed *= UINT64_C(6364136223846793005);
    return (int)((reader->seed >> 33) % (uint64_t)count);
}

static bool ends_item(const char *at) {
    return !*at || *at == ',' || word_skip_spaces(at) != at;
}

/* L, 5L or 5#2. False, with nothing read, for any other item. */
static bool read_day_in_month(CronReader *reader, const CronField *field, const char **at) {
    const char *end = *at;

    if (field == &fields[DAYS] && tolower((uint8_t)*end) == 'l' && ends_item(end + 1)) {
        reader->sets[DAYS] |= UINT64_C(1) << CRON_LAST_DAY;
        ++*at;
        return true;
    }
    if (field != &fields[WEEKDAYS])
        return false;

    int weekday = read_value(field, &end), week = CRON_LAST_WEEK;
    if (weekday < 0 && end > *at && tolower((uint8_t)end[-1]) == 'l') /* as in friL */
        weekday = word_weekday(*at, (size_t)(--end - *at));
    if (weekday < 0)
        return false;
    if (*end == '#' && end[1] >= '1' && end[1] <= '5')
        week = *++end - '1';
    else if (tolower((uint8_t)*end) != 'l')
        return false;
    reader->nth_weekdays |= UINT64_C(1) << (7 * week + weekday % 7);
    *at = end + 1;
    return true;
}

/* One item of a list. Returns what is wrong with it, or NULL. */
static const char *read_item(CronReader *reader, const CronField *field, const char **at,
                             bool any_step) {
    int first = field->least, last = field->most, step = 1;
    bool is_random = false;

    if (read_day_in_month(reader, field, at))
        return NULL;
    if (**at == '*') {
        ++*at;
    } else {
        if (**at != '~')
            first = read_value(field, at);
        is_random = **at == '~';
        if (is_random && (ends_item(*at + 1) || (*at)[1] == '/')) {
            ++*at;
            last = MAX(first, field->most_picked);
        } else if (is_random || **at == '-') {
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
    } else if (is_random) {
        step = last - first + 1;
    }
    if (step < 1 || (step > field->most + 1 && !any_step))
        return "has a step that is zero or too long";
    if (is_random)
        first += pick(reader, MIN(step, last - first + 1));
    for (int value = first; value <= last; value += step)
        reader->sets[field - fields] |= UINT64_C(1) << value;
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
static int read_field(CronReader *reader, const CronField *field, const char *text, bool joins_days,
                      Fault *fault) {
    const char *at = text, *end = skip_field(text), *flaw;
    bool any_step = joins_days || memchr(text, ',', (size_t)(end - text));

    while (!(flaw = read_item(reader, field, &at, any_step)) && *at == ',')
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

static int read_fields(const char *text, uint64_t seed, Cron *ret, Fault *fault) {
    const char *starts[FIELD_COUNT];
    CronReader reader = {.seed = seed};
    const uint64_t *sets = reader.sets;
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
        if (read_field(&reader, &fields[i], starts[i], joins_days, fault) < 0)
            return -EINVAL;
    }

    *ret = (Cron){
        .minutes = sets[MINUTES],
        .hours = sets[HOURS],
        .days = sets[DAYS],
        .months = sets[MONTHS],
        .weekdays = sets[WEEKDAYS] | sets[WEEKDAYS] >> LATE_SUNDAY,
        .nth_weekdays = reader.nth_weekdays,
        .either_day = *starts[DAYS] != '*' && *starts[WEEKDAYS] != '*',
        .fixed = *starts[MINUTES] != '*' && *starts[HOURS] != '*',
    };
    if (!cron_ever_fires(ret))
        return fault_set(fault, ERANGE, "\"%.60s\" never fires: none of its months has such a day",
                         text);
    return 0;
}

int cron_parse(const char *text, uint64_t seed, Cron *ret, Fault *fault) {
    if (strlen(text) > LIMIT_TIME_TEXT)
        return fault_set(fault, EINVAL, "the expression is longer than %zu bytes", LIMIT_TIME_TEXT);
    text = word_skip_spaces(text);
    if (*text != '@') {
        Cron picked;
        int r = read_fields(text, 0, ret, fault);
        if (r == 0 && strchr(text, '~') && read_fields(text, seed, &picked, &(Fault){0}) == 0)
            *ret = picked; /* else it picked a day that its months lack */
        return r;
    }

    const char *expansion = expand(text + 1);
    if (expansion)
        return read_fields(expansion, 0, ret, fault);
    if (is_word(text + 1, "reboot")) {
        *ret = (Cron){.at_boot = true};
        return 0;
    }
    return fault_set(fault, EINVAL,
                     "\"%.60s\" is not one of: @hourly, @daily, @midnight, @weekly, @monthly, "
                     "@yearly, @annually, @reboot",
                     text);
}
