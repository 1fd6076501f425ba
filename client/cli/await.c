#include "cli/await.h"

#include <inttypes.h>
#include <stdio.h>

#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/progress.h"
#include "cli/output/record.h"
#include "common/clock.h"
#include "proto/limits.h"
#include "proto/reference.h"

#define SLICE_JOBS 256U
#define LAST_LOOK ((int64_t)NS_PER_S) /* at a queue, after the timeout; the daemon may be away */

typedef struct Waiter {
    const char *queue; /* or NULL */
    bool json;
    int status;
    Progress progress;
    bool counting;       /* the queue's status has been asked for */
    bool counted;        /* and has come from this daemon */
    uint64_t ended_base; /* what the queue's `ended` has beyond our count */
    char **jobs;         /* those not yet asked for */
    size_t jobs_left;
    uint64_t deadline; /* on CLOCK_BOOTTIME, or 0 */
} Waiter;

static void take_counts(phase_t *phase, const phase_event *event, void *context) {
    Waiter *waiter = context;
    Progress *progress = &waiter->progress;
    uint64_t ended = (uint64_t)phase_number(event, "ended");

    if (!waiter->counted)
        waiter->ended_base = ended - progress->done;
    waiter->counted = true;
    waiter->counting = false;
    progress->done = ended - waiter->ended_base;
    progress->total =
        progress->done + (uint64_t)(phase_number(event, "waiting") + phase_number(event, "queued") +
                                    phase_number(event, "running"));
    if (progress->wanted)
        progress_draw(progress);
}

static void take_loss(phase_t *phase, const phase_event *event, void *context) {
    Waiter *waiter = context;

    waiter->counted = false;
    progress_erase(&waiter->progress);
    jobs_tell_loss(phase, event, NULL);
}

static void tell_what_is_left(phase_t *phase, const phase_event *event, void *context) {
    const char *queue = ((Waiter *)context)->queue;
    int64_t running = phase_number(event, "running"), queued = phase_number(event, "queued");
    const char *cause = "";

    if (phase_number(event, "paused"))
        cause = ", and is paused";
    else if (phase_number(event, "only_messages") && queued > 0 && running == 0)
        cause = ", and no worker is taking its messages";
    complain("the queue \"%s\" has %" PRId64 " running, %" PRId64 " queued and %" PRId64
             " waiting%s; see 'phasectl list --queue %s'",
             queue, running, queued, phase_number(event, "waiting"), cause, queue);
    exit(EXIT_TIMEOUT);
}

static void give_up(phase_t *phase, const phase_event *event, void *context) {
    exit(EXIT_TIMEOUT);
}

static void take_failure(phase_t *phase, const phase_event *event, void *context) {
    Waiter *waiter = context;

    progress_erase(&waiter->progress);
    waiter->progress.wanted = false;
    must_flush();
    if (event_outcome(event) != EXIT_TIMEOUT)
        exit(EXIT_TROUBLE);
    if (!waiter->queue)
        exit(EXIT_TIMEOUT);
    phase_id look = phase_queue(phase, waiter->queue, tell_what_is_left, waiter);
    phase_set_timeout(phase, look, LAST_LOOK);
    phase_catch(phase, look, give_up);
    waiter->status = EXIT_TIMEOUT;
}

static void begin(Waiter *waiter, uint64_t total) {
    waiter->progress = progress_start();
    waiter->progress.total = total;
    phase_ride_through(jobs_handle(), LIMIT_ABSENCE, take_loss, waiter);
}

static void add(phase_id wait, uint64_t timeout) {
    phase_catch(jobs_handle(), wait, take_failure);
    if (timeout)
        phase_set_timeout(jobs_handle(), wait, (int64_t)timeout);
}

static int run(Waiter *waiter) {
    phase_t *phase = jobs_handle();

    while (jobs_dispatch()) {
        jobs_wait(-1, waiter->counting ? -1 : progress_delay(&waiter->progress));
        if (waiter->counting || progress_delay(&waiter->progress) != 0)
            continue;
        waiter->counting = waiter->queue != NULL;
        if (waiter->counting)
            phase_unref(phase, phase_queue(phase, waiter->queue, take_counts, waiter));
        else
            progress_draw(&waiter->progress);
    }
    progress_erase(&waiter->progress);
    return waiter->status;
}

/* ---- A queue ---- */

static void take_queue(phase_t *phase, const phase_event *event, void *context) {
    Waiter *waiter = context;
    int64_t unsuccessful = phase_number(event, "unsuccessful");

    progress_erase(&waiter->progress);
    waiter->progress.wanted = false;
    if (waiter->json)
        printf("{\"unsuccessful\":%" PRId64 "}\n", unsuccessful);
    if (unsuccessful == 0)
        return;
    complain("%" PRId64 " %s of the queue \"%s\" did not end ok; see 'phasectl list --queue %s'",
             unsuccessful, unsuccessful == 1 ? "job" : "jobs", waiter->queue, waiter->queue);
    waiter->status = EXIT_FAILURE;
}

int await_queue(const char *queue, uint64_t timeout, bool json) {
    Waiter waiter = {.queue = queue, .json = json};

    begin(&waiter, 1);
    add(phase_await_queue(jobs_handle(), queue, take_queue, &waiter), timeout);
    return run(&waiter);
}

/* ---- Jobs ---- */

static void take_record(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};
    Waiter *waiter = context;

    waiter->progress.done++;
    if (waiter->json || event->state != PHASE_JOB_OK)
        progress_erase(&waiter->progress);
    if (waiter->json)
        event_print_json(phase, event, NULL);
    if (event->state == PHASE_JOB_OK)
        return;
    const Pb__Record *record = event_details(event, &pb__record__descriptor, &arena);
    record_complain(record);
    waiter->progress.failed++;
    waiter->status = waiter->progress.total == 1 ? record_exit_status(record) : EXIT_FAILURE;
}

static void ignore_failure(phase_t *phase, const phase_event *event, void *context) {
    /* The wait for that job fails for the same cause. */
}

/* To save memory, the next slice is sent only when a `show` proves that this one has been read. */
static void add_slice(phase_t *phase, const phase_event *event, void *context) {
    Waiter *waiter = context;
    size_t count = MIN(waiter->jobs_left, SLICE_JOBS);
    uint64_t now = clock_read(CLOCK_BOOTTIME);
    uint64_t timeout = waiter->deadline ? MAX(waiter->deadline, now + 1) - now : 0;

    for (size_t i = 0; i < count; i++)
        add(phase_await(phase, waiter->jobs[i], take_record, waiter), timeout);
    waiter->jobs += count;
    waiter->jobs_left -= count;
    if (waiter->jobs_left == 0)
        return;
    phase_id answer = phase_show(phase, waiter->jobs[-1], NULL, waiter);
    phase_catch(phase, answer, ignore_failure);
    phase_finally(phase, answer, add_slice);
}

int await_jobs(char **jobs, size_t count, uint64_t timeout, bool json) {
    Waiter waiter = {.json = json, .jobs = jobs, .jobs_left = count};

    if (timeout)
        waiter.deadline = clock_read(CLOCK_BOOTTIME) + timeout;
    begin(&waiter, count);
    add_slice(jobs_handle(), NULL, &waiter);
    return run(&waiter);
}

static void take_result(phase_t *phase, const phase_event *event, void *context) {
    AUTO_ARENA Arena arena = {0};
    Waiter *waiter = context;

    take_record(phase, event, waiter);
    if (isatty(STDOUT_FILENO) || phase_number(event, "log_cut"))
        progress_erase(&waiter->progress);
    bool whole = record_print_result(event_details(event, &pb__record__descriptor, &arena));
    if (!whole && waiter->status == EXIT_SUCCESS)
        waiter->status = EXIT_FAILURE;
    if (waiter->progress.done < waiter->progress.total)
        add(phase_await(phase, reference_of(event->job + 1).text, take_result, waiter), 0);
}

int await_results(uint64_t first, uint64_t count) {
    Waiter waiter = {0};

    begin(&waiter, count);
    add(phase_await(jobs_handle(), reference_of(first).text, take_result, &waiter), 0);
    return run(&waiter);
}
