#include "cli/batch/foreground.h"

#include <assert.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/batch/relay.h"
#include "cli/batch/summary.h"
#include "cli/die.h"
#include "cli/interruptions.h"
#include "cli/jobs.h"

typedef struct Member {
    EndedLog log;
    bool has_ended;
} Member;

static struct {
    uint64_t first_id;
    Member *members; /* only to keep their order */
    size_t relayed;
    bool keeps_order, has_failed;
    Progress progress;
    Relay relay;
    Summary summary;
} batch;

static void begin(const phase_event *event) {
    event_show_warning(event);
    batch.first_id = event->job;
    batch.progress.total = event->added;
    snprintf(batch.relay.state_folder, PATH_MAX, "%s", event->path);
    if (batch.keeps_order)
        batch.members = must(calloc(event->added, sizeof(Member)));
}

static void relay_in_order(uint64_t job, EndedLog log) {
    assert(job - batch.first_id < batch.progress.total);
    batch.members[job - batch.first_id] = (Member){log, true};
    while (batch.relayed < batch.progress.total && batch.members[batch.relayed].has_ended) {
        relay_log(&batch.relay, batch.first_id + batch.relayed, batch.members[batch.relayed].log);
        batch.relayed++;
    }
}

void foreground_take(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};

    if (event->added > 0) {
        begin(event);
        return;
    }
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    EndedLog log = {record->log_size, record->attempt, record->log_cut};

    summary_add(&batch.summary, record);
    batch.progress.done++;
    if (event->state != PHASE_JOB_OK)
        batch.progress.failed++;
    if (batch.keeps_order)
        relay_in_order(record->id, log);
    else
        relay_log(&batch.relay, record->id, log);
}

/* If the daemon is lost, the output that waited for its turn is still worth having. */
static void relay_the_rest(void) {
    for (size_t i = batch.relayed; batch.members && i < batch.progress.total; i++)
        if (batch.members[i].has_ended)
            relay_log(&batch.relay, batch.first_id + i, batch.members[i].log);
}

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    batch.has_failed = event->status != PHASE_OK || batch.summary.ok < batch.progress.total;
    relay_the_rest();
    if (batch.has_failed)
        relay_end_line(&batch.relay);
    progress_erase(&batch.progress);
    summary_finish(&batch.summary);
    if (event->status == PHASE_ERROR)
        die("%s", event->message);
}

static int progress_wait(void) {
    if (batch.relay.line_is_open || batch.progress.total == 0)
        return -1;
    if (progress_delay(&batch.progress) == 0)
        progress_draw(&batch.progress);
    return progress_delay(&batch.progress);
}

int foreground_follow(phase_id job, bool keeps_order) {
    AUTO_CLOSE int signals = interruptions_catch(0);
    struct signalfd_siginfo signal;
    bool cancelled = false;

    batch.keeps_order = keeps_order;
    batch.progress = progress_start();
    batch.relay = relay_start(&batch.progress, signals);
    phase_finally(jobs_handle(), job, take_end);
    while (jobs_dispatch()) {
        jobs_wait(signals, progress_wait());
        if (read(signals, &signal, sizeof(signal)) < 0)
            continue;
        if (cancelled) {
            relay_end_line(&batch.relay);
            complain("cancelled; the commands may take a moment to end");
            return EXIT_FAILURE;
        }
        cancelled = true;
        phase_cancel(jobs_handle(), job);
    }
    free(batch.members);
    if (batch.relay.has_lost_output)
        return EXIT_TROUBLE;
    return batch.has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
