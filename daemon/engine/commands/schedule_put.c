#include "engine/commands/schedule_put.h"

#include "engine/jobs/lifecycle.h"
#include "engine/messages/put.h"

StoredJob *schedule_live_message(const Schedule *schedule) {
    if (!schedule->job.spec->exec->put)
        return NULL;
    StoredJob *last = stored_find_live(stored_engine(&schedule->job), schedule->last_run);
    return last && last->type->members ? last : NULL;
}

int schedule_put_message(Schedule *schedule, Fault *fault) {
    StoredJob *job = &schedule->job;
    uint64_t id;

    int r = messages_put(stored_engine(job), job->spec->exec->put, job->refusable, &id, fault);
    if (r < 0)
        return r;
    schedule->last_run = id;
    schedule->total_runs++;
    stored_save(job, SAVE_NOW);
    return 0;
}

/* A queue that is full now may have room for the next firing. */
void schedule_fire_put(Schedule *schedule) {
    StoredJob *last = schedule_runs_line_up(schedule) ? NULL : schedule_live_message(schedule);
    Fault fault;

    if (last && schedule_overlap(schedule) == PB__OVERLAP__OVERLAP_RESTART) {
        stored_cancel(last);
        last = schedule_live_message(schedule);
    }
    if (last || schedule_put_message(schedule, &fault) < 0)
        schedule->skipped++;
}
