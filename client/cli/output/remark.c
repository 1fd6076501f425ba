#include "cli/output/remark.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/output/record.h"
#include "common/calendar/zone.h"
#include "common/clock.h"
#include "common/duration.h"

TimeText time_brief(uint64_t at) {
    time_t then = (time_t)(at / NS_PER_S), now = time(NULL);
    struct tm parts, today;
    TimeText brief;

    localtime_r(&then, &parts);
    localtime_r(&now, &today);
    if (parts.tm_year == today.tm_year && parts.tm_yday == today.tm_yday)
        strftime(brief.text, sizeof(brief.text), "%T", &parts);
    else if (llabs(now - then) < 6LL * DAY)
        strftime(brief.text, sizeof(brief.text), "%a %R", &parts);
    else
        strftime(brief.text, sizeof(brief.text), "%F", &parts);
    return brief;
}

PRINTF(2) static void add(Remark *remark, const char *format, ...) {
    size_t used = strlen(remark->text);
    char part[sizeof(remark->text) / 2];
    va_list values;

    va_start(values, format);
    vsnprintf(part, sizeof(part), format, values);
    va_end(values);
    if (*part)
        snprintf(remark->text + used, sizeof(remark->text) - used, "%s%s", used ? "; " : "", part);
}

static void add_wait(Remark *remark, const Pb__Record *record) {
    const char *reason = record->reason;

    if (record->paused_until_at) {
        add(remark, "until %s", time_brief(record->paused_until_at).text);
    } else if (record->paused && strcmp(reason, "paused") == 0) {
        add(remark, "%.*s", BYTES_ARGS(record->trigger));
    } else if (record->next_at) {
        if (strncmp(reason, "in ", strlen("in ")) == 0) /* the delay as it was at the add */
            reason = "";
        uint64_t now = clock_read(CLOCK_REALTIME), left = MAX(record->next_at, now + 1) - now;
        add(remark, "%sin %s%s%s", remark->tells_of_failure ? "next " : "",
            duration_format(roundup(left, NS_PER_S)).text, *reason ? ": " : "", reason);
    } else {
        add(remark, "%s", reason);
    }
}

static void add_live(Remark *remark, const Pb__Record *record) {
    bool running = record->state == PB__STATE__STATE_RUNNING;

    /* While a run lasts, the exit code and the signal are not those of the last. */
    if (state_is_failure(record->last_state) && running)
        add(remark, "last run did not end ok");
    else if (state_is_failure(record->last_state))
        add(remark, "last run %s", record_ending(record, record->last_state).text);
    else if (!record->has_last_state_case && !running && record->exit_code != 0)
        add(remark, "last %s %s", record->runs > 0 ? "run" : "attempt",
            record_ending(record, PB__STATE__STATE_FAILED).text);
    remark->tells_of_failure = *remark->text;

    if (record->has_progress_case) /* rounded down, but 0.29 is a little less than 29% */
        add(remark, "%d%%", (int)(record->progress * 100 + 1e-9));
    if (running && record->has_restart_case)
        add(remark, "service");
    if (running && record->attempt > 1 && record->runs == 0)
        add(remark, "attempt %u", record->attempt);
    add_wait(remark, record);
}

Remark remark_on(const Pb__Record *record) {
    Remark remark;

    *remark.text = '\0';
    remark.tells_of_failure = false;
    if (!record_has_ended(record)) {
        add_live(&remark, record);
        return remark;
    }
    if (record->state == PB__STATE__STATE_FAILED && record->signal)
        add(&remark, "it %s", record_ending(record, record->state).text);
    add(&remark, "%s", record->reason);
    remark.tells_of_failure = *remark.text && state_is_failure(record->state);
    return remark;
}
