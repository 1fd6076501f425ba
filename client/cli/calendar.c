#include "cli/calendar.h"

#include <stdio.h>

#include "cli/die.h"
#include "common/calendar/moment.h"
#include "common/duration.h"
#include "lib/caller.h"

enum {
    FIRINGS_SHOWN = 5
};

static void require(const Arguments *arguments, const char *option, int r, const Fault *fault) {
    if (r < 0)
        arguments_refuse(arguments, "%s: %s", option, fault->message);
}

static void resolve_at(Trigger *trigger, const Arguments *arguments) {
    TriggerCalendar *calendar = &trigger->calendar;
    Fault fault;

    int r = moment_parse_future(trigger->timer.at, &calendar->zone, calendar->start, &calendar->at,
                                &fault);
    require(arguments, "--at", r, &fault);
    calendar->absolute = zone_format(&calendar->zone, calendar->at);
    trigger->timer.at = calendar->absolute.text;
    snprintf(trigger->label, sizeof(trigger->label), "at %s", trigger->timer.at);
    if (!calendar->dry_run)
        complain("%s, in %s", trigger->label, duration_format(calendar->at - calendar->start).text);
}

static void resolve_cron(Trigger *trigger, const Arguments *arguments) {
    TriggerCalendar *calendar = &trigger->calendar;
    size_t length = strlen(trigger->label);
    Fault fault;

    require(arguments, "--cron", cron_parse(trigger->timer.cron, &calendar->cron, &fault), &fault);
    if (calendar->tz)
        snprintf(trigger->label + length, sizeof(trigger->label) - length, " (%s)", calendar->tz);
}

static void resolve(Trigger *trigger, const Arguments *arguments) {
    TriggerCalendar *calendar = &trigger->calendar;
    const char *variable = caller_zone();
    uint64_t now = clock_read(CLOCK_REALTIME);
    Fault fault;

    if (zones_open() < 0)
        must(NULL);
    if (zone_find(calendar->tz ?: "", variable, &calendar->zone, &fault) < 0)
        arguments_refuse(arguments, "%s", fault.message);
    calendar->start = calendar->dry_run ? now - now % NS_PER_S : now;
    if (calendar->from)
        require(arguments, "--from",
                moment_parse(calendar->from, &calendar->zone, now, &calendar->start, &fault),
                &fault);

    if (calendar->tz)
        trigger->timer.tz = calendar->tz;
    if (trigger->timer.when_case == PB__TIMER__WHEN_AT)
        resolve_at(trigger, arguments);
    else if (trigger->timer.when_case == PB__TIMER__WHEN_CRON)
        resolve_cron(trigger, arguments);
    zones_close(); /* a command is to get the caller's own $TZ */
}

void calendar_resolve(Trigger *trigger, const Arguments *arguments) {
    const TriggerCalendar *calendar = &trigger->calendar;
    Pb__Timer__WhenCase when = trigger->job.kind_case == PB__JOB__KIND_TIMER
                                   ? trigger->timer.when_case
                                   : PB__TIMER__WHEN__NOT_SET;

    if (calendar->from && !calendar->dry_run)
        arguments_refuse(arguments, "--from needs --dry-run");
    if (calendar->dry_run && !when)
        arguments_refuse(arguments, "--dry-run needs --in, --at, --every or --cron");
    if (calendar->dry_run || when == PB__TIMER__WHEN_AT || when == PB__TIMER__WHEN_CRON)
        resolve(trigger, arguments);
    else if (calendar->tz)
        arguments_refuse(arguments, "--tz needs --at or --cron");
}

static uint64_t firing_after(const Trigger *trigger, uint64_t time) {
    const TriggerCalendar *calendar = &trigger->calendar;

    switch (trigger->timer.when_case) {
    case PB__TIMER__WHEN_AT:
        return calendar->at;
    case PB__TIMER__WHEN_CRON:
        return cron_next(&calendar->cron, &calendar->zone, time);
    default:
        return time + trigger->timer.every_ns; /* a union with `after_ns` */
    }
}

void calendar_exit_if_dry(const Trigger *trigger) {
    uint64_t time = trigger->calendar.start;

    if (!trigger->calendar.dry_run)
        return;
    if (zones_open() < 0)
        must(NULL);
    for (int i = 0; i < (trigger->repeats ? FIRINGS_SHOWN : 1); i++) {
        uint64_t next = firing_after(trigger, time);
        if (next < time) /* beyond the year 2554 */
            break;
        time = next;
        puts(zone_format(&trigger->calendar.zone, time).text);
    }
    must_flush();
    exit(EXIT_SUCCESS);
}
