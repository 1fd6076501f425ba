#include "engine/commands/run_report.h"

#include "common/duration.h"
#include "engine/commands/attachment.h"

static bool is_watched(const Attachment *attachment) {
    return attachment && attachment->streams && attachment->stream_mask & 1U << STDERR_FILENO &&
           isatty(attachment->streams->fds[attachment->streams->count - 1]);
}

void run_report(const StoredJob *run) {
    const Outcome *outcome = &run->outcome;
    const char *signal = outcome->signal ? sigabbrev_np(outcome->signal) : NULL;
    uint64_t ran = roundup(outcome->ran_ns, NS_PER_MS);
    Fault report;

    if (!is_watched(attachment_of(run)))
        return;
    if (run->state == PB__STATE__STATE_OK)
        fault_set(&report, 0, "ended ok after %s", duration_format(ran).text);
    else if (run->state == PB__STATE__STATE_TIMEOUT)
        fault_set(&report, 0, "timed out after %s", duration_format(ran).text);
    else if (run->state != PB__STATE__STATE_FAILED || run->reason)
        return; /* it made way for the next run, or its reason is told */
    else if (signal)
        fault_set(&report, 0, "killed by SIG%s after %s", signal, duration_format(ran).text);
    else
        fault_set(&report, 0, "failed with exit code %d after %s", outcome->exit_code,
                  duration_format(ran).text);
    attachment_warn(run, report.message);
}
