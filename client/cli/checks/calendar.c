#include "cli/checks/calendar.h"

#include <stdio.h>
#include <string.h>

#include "cli/die.h"
#include "common/calendar/moment.h"
#include "common/duration.h"

enum {
    FIRINGS_SHOWN = 5
};

static void require(const Arguments *arguments, const char *option, int r, const Fault *fault) {
    if (r < 0)
        arguments_refuse(arguments, "%s: %s", option, fault->message);
}

static void resolve_at(Calendar *calendar, const Arguments *arguments, const char *text) {
    Fault fault;

    int r = moment_parse_future(text, &calendar->zone, calendar->start, &calendar->at, &fault);
    require(arguments, "--at", r, &fault);
    calendar->absolute = zone_format(&calendar->zone, calendar->at);
    arguments_given(arguments, "at")->text = calendar->absolute.text;
    if (!arguments_given(arguments, "dry-run"))
        complain("at %s, in %s", calendar->absolute.text,
                 duration_format(calendar->at - calendar->start).text);
}

void calendar_resolve(Calendar *calendar, const Arguments *arguments) {
    const char *at = arguments_value(arguments, "at"), *cron = arguments_value(arguments, "cron");
    const char *tz = arguments_value(arguments, "tz"), *variable = getenv("TZ");
    const Given *from = arguments_given(arguments, "from");
    bool dry_run = arguments_given(arguments, "dry-run");
    Fault fault;

    *calendar = (Calendar){0};
    if (from && !dry_run)
        arguments_refuse(arguments, "--from needs --dry-run");
    if (dry_run && !at && !cron && !arguments_given(arguments, "in") &&
        !arguments_given(arguments, "every") && !arguments_given(arguments, "each"))
        arguments_refuse(arguments, "--dry-run needs --in, --at, --every, --cron or --each");
    if (tz && !at && !cron && !dry_run)
        arguments_refuse(arguments, "--tz needs --at or --cron");
    if (!at && !cron && !dry_run)
        return;
    while (!at && !cron && arguments_given(arguments, "tz"))
        arguments_given(arguments, "tz")->option = NULL; /* it is only for printing the times */

    if (zones_open() < 0)
        must(NULL);
    if (zone_find(tz ? tz : "", variable ? variable : "", &calendar->zone, &fault) < 0)
        arguments_refuse(arguments, "%s", fault.message);
    uint64_t now = clock_read(CLOCK_REALTIME);
    calendar->start = dry_run ? now - now % NS_PER_S : now;
    if (from)
        require(arguments, "--from",
                moment_parse(from->text, &calendar->zone, now, &calendar->start, &fault), &fault);
    if (at)
        resolve_at(calendar, arguments, at);
    if (cron)
        require(arguments, "--cron", cron_parse(cron, 0, &calendar->cron, &fault), &fault);
    zones_close(); /* a command is to get the caller's own $TZ */
}

static uint64_t firing_after(const Calendar *calendar, const Arguments *arguments, uint64_t time) {
    const char *trigger = arguments_trigger(arguments)->name;
    uint64_t delay = 0;
    Fault fault;

    if (strcmp(trigger, "at") == 0)
        return calendar->at;
    if (strcmp(trigger, "cron") == 0)
        return cron_next(&calendar->cron, &calendar->zone, time);
    duration_parse(arguments_value(arguments, trigger), &delay, &fault); /* it has been checked */
    return time + delay;
}

void calendar_exit_if_dry(const Calendar *calendar, const Arguments *arguments) {
    uint64_t time = calendar->start;

    if (!arguments_given(arguments, "dry-run"))
        return;
    if (calendar->cron.at_boot) {
        puts("at each boot, from the next");
        must_flush();
        exit(EXIT_SUCCESS);
    }
    const char *cron = arguments_value(arguments, "cron");
    if (cron && strchr(cron, '~'))
        complain("each job picks its own value for ~; these times are for the lowest");
    if (zones_open() < 0)
        must(NULL);
    bool repeats = arguments_trigger(arguments)->flags & PHASE_OPTION_REPEATS;
    for (int i = 0; i < (repeats ? FIRINGS_SHOWN : 1); i++) {
        uint64_t next = firing_after(calendar, arguments, time);
        if (next < time) /* beyond the year 2554 */
            break;
        time = next;
        puts(zone_format(&calendar->zone, time).text);
    }
    must_flush();
    exit(EXIT_SUCCESS);
}
