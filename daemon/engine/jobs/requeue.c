#include "engine/jobs/requeue.h"

#include "engine/queue.h"
#include "engine/waiter.h"

void stored_requeue(StoredJob *job) {
    JobQueue *former = job->queue;
    Fault fault;

    assert(job->state == PB__STATE__STATE_WAITING);
    if (!spec_is_revised(job->spec) || job->type->stays_out_of_queue)
        return;
    JobQueue *queue = queue_get(stored_engine(job), job->spec->queue, &fault);
    if (!queue || queue == former)
        return;
    job->queue = queue;
    queue->counts[job->state]++;
    former->counts[job->state]--;
    if (queue_live_count(former) == 0)
        waiters_wake(stored_engine(job), &former->waiters);
}
