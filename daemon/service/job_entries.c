#include "service/job_entries.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/arena.h"
#include "common/buffer.h"
#include "proto/limits.h"
#include "service/journal.h"

/* A burst is over after a quiet moment, or else when it has lasted for a whole interval. */
#define QUIET_TIME NS_PER_S

typedef struct Burst {
    uint64_t began, count;
    uint64_t lowest_id, highest_id;
    Buffer jobs; /* each an EndedJob, as far as the allowance goes */
    Arena names;
} Burst;

typedef struct Result {
    Pb__State state;
    const char *name;
    int priority;
    bool is_crash;
    bool comes_in_bulk; /* from one request, whose jobs are summed up whole or not at all */
    uint64_t interval_end, allowance;
    Burst burst; /* the jobs that have no entry yet */
    Timer burst_over;
} Result;

static Loop *entries_loop;
static Result results[] = {
    {.state = PB__STATE__STATE_OK, .name = "ok", .priority = LOG_INFO},
    {.state = PB__STATE__STATE_FAILED, .name = "failed", .priority = LOG_WARNING},
    {.state = PB__STATE__STATE_TIMEOUT, .name = "timeout", .priority = LOG_WARNING},
    {.state = PB__STATE__STATE_INTERRUPTED, .name = "interrupted", .priority = LOG_WARNING},
    {.state = PB__STATE__STATE_CANCELLED,
     .name = "cancelled",
     .priority = LOG_INFO,
     .comes_in_bulk = true},
    {.state = PB__STATE__STATE_SKIPPED,
     .name = "skipped",
     .priority = LOG_WARNING,
     .comes_in_bulk = true},
    {.state = PB__STATE__STATE_FAILED, .name = "failed", .priority = LOG_WARNING, .is_crash = true},
    {.state = PB__STATE__STATE_TIMEOUT,
     .name = "timeout",
     .priority = LOG_WARNING,
     .is_crash = true},
};

static void write_job(const Result *result, const EndedJob *job) {
    char name[LIMIT_NAME + sizeof(" ()")] = "", exit_code[32] = "", attempt[32] = "";
    Buffer fields = {0};

    journal_field(&fields, "PHASE_JOB=%" PRIu64, job->id);
    journal_field(&fields, "PHASE_NAME=%s", job->name);
    journal_field(&fields, "PHASE_QUEUE=%s", job->queue);
    journal_field(&fields, "PHASE_RESULT=%s", result->name);
    if (job->schedule)
        journal_field(&fields, "PHASE_SCHEDULE=%" PRIu64, job->schedule);
    if (job->has_exit_code) {
        journal_field(&fields, "PHASE_EXIT_CODE=%d", job->exit_code);
        snprintf(exit_code, sizeof(exit_code), ", exit code %d", job->exit_code);
    }
    if (job->attempt) {
        journal_field(&fields, "PHASE_ATTEMPT=%" PRIu32, job->attempt);
        snprintf(attempt, sizeof(attempt), "attempt %" PRIu32 " of ", job->attempt);
    }
    if (*job->name)
        snprintf(name, sizeof(name), " (%s)", job->name);
    journal_send(&fields, result->priority, "%sjob %" PRIu64 "%s ended: %s%s%s", attempt, job->id,
                 name, result->name, exit_code, job->attempt ? "; it will restart" : "");
}

static void write_summary(const Result *result) {
    const Burst *burst = &result->burst;
    const char *what = burst->count == 1 ? "job" : "jobs";
    Buffer fields = {0};

    if (result->is_crash)
        what = burst->count == 1 ? "attempt of services" : "attempts of services";
    journal_field(&fields, "PHASE_RESULT=%s", result->name);
    journal_field(&fields, "PHASE_COUNT=%" PRIu64, burst->count);
    journal_send(&fields, result->priority,
                 "%" PRIu64 " %s with ids from %" PRIu64 " to %" PRIu64 " ended: %s", burst->count,
                 what, burst->lowest_id, burst->highest_id, result->name);
}

static void end_burst(Result *result) {
    Burst *burst = &result->burst;
    const EndedJob *jobs = buffer_data(&burst->jobs);
    size_t kept = buffer_size(&burst->jobs) / sizeof(*jobs);

    if (kept < burst->count) {
        write_summary(result);
    } else {
        for (size_t i = 0; i < kept; i++)
            write_job(result, &jobs[i]);
        result->allowance -= kept;
    }
    timer_stop(&result->burst_over);
    buffer_free(&burst->jobs);
    arena_free(&burst->names);
    *burst = (Burst){0};
}

static void on_burst_over(Task *task) {
    end_burst(CONTAINER_OF(task, Result, burst_over.task));
}

/* Without memory the job is only counted, and the burst is summed up. */
static void keep_job(Burst *burst, const EndedJob *job) {
    EndedJob copy = *job;

    copy.name = arena_copy(&burst->names, job->name, strlen(job->name) + 1);
    copy.queue = arena_copy(&burst->names, job->queue, strlen(job->queue) + 1);
    if (copy.name && copy.queue)
        buffer_append(&burst->jobs, &copy, sizeof(copy));
}

static void add_to_burst(Result *result, const EndedJob *job, uint64_t now) {
    Burst *burst = &result->burst;

    if (burst->count == 0)
        *burst = (Burst){.began = now, .lowest_id = job->id};
    if (result->comes_in_bulk && burst->count < result->allowance)
        keep_job(burst, job);
    burst->count++;
    burst->lowest_id = MIN(burst->lowest_id, job->id);
    burst->highest_id = MAX(burst->highest_id, job->id);
    loop_start_timer(entries_loop, &result->burst_over,
                     MIN(now + QUIET_TIME, burst->began + LIMIT_JOURNAL_INTERVAL));
}

static Result *result_of(const EndedJob *job) {
    for (size_t i = 0; i < ARRAY_SIZE(results); i++)
        if (results[i].state == job->state && results[i].is_crash == (job->attempt > 0))
            return &results[i];
    return NULL;
}

void job_entries_add(const EndedJob *job) {
    Result *result = result_of(job);
    uint64_t now = clock_now();

    assert(result);
    if (!journal_is_native()) {
        write_job(result, job);
        return;
    }
    if (now >= result->interval_end) {
        result->interval_end = now + LIMIT_JOURNAL_INTERVAL;
        result->allowance = LIMIT_JOURNAL_ENTRIES;
    }
    if (result->comes_in_bulk || result->allowance == 0) {
        add_to_burst(result, job, now);
    } else {
        result->allowance--;
        write_job(result, job);
    }
}

void job_entries_open(Loop *loop) {
    entries_loop = loop;
    for (size_t i = 0; i < ARRAY_SIZE(results); i++)
        task_init(&results[i].burst_over.task, on_burst_over);
}

void job_entries_close(void) {
    for (size_t i = 0; i < ARRAY_SIZE(results); i++)
        end_burst(&results[i]);
}
