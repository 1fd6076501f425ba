#include "cli/checks/since.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/die.h"
#include "common/calendar/moment.h"
#include "common/clock.h"
#include "common/duration.h"

#define YESTERDAY "yesterday"

static bool read_ago(const char *text, uint64_t *ret) {
    const char *ago = strcasestr(text, " ago");
    bool ends_so = ago && !ago[strlen(" ago")];
    char *duration = must(strndup(text, ends_so ? (size_t)(ago - text) : strlen(text)));
    Fault unused;

    int r = duration_parse(duration, ret, &unused);
    free(duration);
    return r == 0;
}

/* It is "today", as read at noon on the day before. */
static int read_yesterday(const char *text, const char *word, const Zone *zone, uint64_t now,
                          uint64_t *ret, Fault *fault) {
    time_t second = (time_t)(now / NS_PER_S);
    Civil noon = (second + zone_offset(zone, second)) / DAY * DAY - DAY / 2;
    char today[LIMIT_TIME_TEXT + 2];

    snprintf(today, sizeof(today), "%.*stoday%s", (int)(word - text), text,
             word + strlen(YESTERDAY));
    if (moment_parse(today, zone, (uint64_t)zone_instant(zone, noon) * NS_PER_S, ret, fault) < 0)
        return fault_set(fault, EINVAL, "\"%.60s\" is not a time, such as yesterday 18:00", text);
    return 0;
}

/* 0 if it is not read that way from then. */
static uint64_t first_after(const char *text, const Zone *zone, uint64_t time) {
    uint64_t at;
    Fault unused;

    return moment_parse(text, zone, time, &at, &unused) == 0 && at > time ? at : 0;
}

/* Of a time that comes round each day, week or year, such as "18:00", "Fri" or "1 Mar". Else 0. */
static uint64_t last_occurrence(const char *text, const Zone *zone, uint64_t now, uint64_t next) {
    static const uint64_t days_back[] = {2, 8, 367};
    uint64_t last = 0;

    bool counts_from_now = strcasestr(text, "now") || strcasestr(text, "tomorrow");
    if (counts_from_now || !first_after(text, zone, next))
        return 0;
    for (size_t i = 0; last == 0 && i < ARRAY_SIZE(days_back); i++) {
        uint64_t at = now - MIN(days_back[i] * NS_PER_DAY, now);
        while ((at = first_after(text, zone, at)) && at <= now)
            last = at;
    }
    return last;
}

static int read_time(const char *text, uint64_t now, uint64_t *ret, Fault *fault) {
    const char *variable = getenv("TZ"), *yesterday = strcasestr(text, YESTERDAY);
    Zone zone;

    int r = zone_find("", variable ? variable : "", &zone, fault);
    if (r != 0)
        return r;
    if (yesterday)
        return read_yesterday(text, yesterday, &zone, now, ret, fault);
    r = moment_parse(text, &zone, now, ret, fault);
    if (r != 0 || *ret <= now)
        return r;
    *ret = last_occurrence(text, &zone, now, *ret);
    return *ret ? 0 : fault_set(fault, EINVAL, "\"%.60s\" is in the future", text);
}

uint64_t since_resolve(const Arguments *arguments, const char *text) {
    uint64_t now = clock_read(CLOCK_REALTIME), ago, since = 0;
    Fault fault;

    if (read_ago(text, &ago))
        return now - MIN(ago, now);
    if (zones_open() < 0)
        must(NULL);
    int r = read_time(text, now, &since, &fault);
    zones_close();
    if (r < 0)
        arguments_refuse(arguments, "--since takes a duration, such as 12h, or a past time: %s",
                         fault.message);
    return since;
}
