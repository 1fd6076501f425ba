#include "engine/jobs/requeue.h"

#include "engine/queue.h"
#include "engine/waiter.h"

void stored_move(StoredJob *job, JobQueue *queue) {
    JobQueue *former = job->queue;

    assert(job->state == PB__STATE__STATE_WAITING);
    job->queue = queue;
    queue->counts[job->state]++;
    former->counts[job->state]--;
    if (queue_live_count(former) == 0)
        waiters_wake(stored_engine(job), &former->waiters);
}

void stored_requeue(StoredJob *job) {
    Fault fault;

    if (!spec_is_revised(job->spec) || job->type->stays_out_of_queue)
        return;
    JobQueue *queue = queue_get(stored_engine(job), job->spec->queue, &fault);
    if (!queue || queue == job->queue)
        return;
    job->forced = false; /* the room that it had was in the other */
    stored_move(job, queue);
}
