#include "engine/jobs/state.h"

#include "engine/jobs/announce.h"
#include "engine/jobs/dependencies.h"
#include "engine/queue.h"

#define DEFAULT_BACKOFF NS_PER_S
#define DEFAULT_MESSAGE_RETRIES 3

#define TO(state) (1U << PB__STATE__STATE_##state)
#define AGAIN (TO(WAITING) | TO(QUEUED))

/*
 * WAITING is for other jobs, a trigger or a time, and QUEUED for a slot or a worker. A plan needs
 * no queue, a command that had started is RUNNING again after a restart, and a schedule only waits.
 */
static const unsigned next_states[] = {
    [PB__STATE__STATE_WAITING] =
        TO(QUEUED) | TO(RUNNING) | TO(OK) | TO(FAILED) | TO(CANCELLED) | TO(SKIPPED),
    [PB__STATE__STATE_QUEUED] = TO(WAITING) | TO(RUNNING) | TO(FAILED) | TO(CANCELLED),
    [PB__STATE__STATE_RUNNING] =
        AGAIN | TO(OK) | TO(FAILED) | TO(TIMEOUT) | TO(CANCELLED) | TO(INTERRUPTED),
    [PB__STATE__STATE_OK] = AGAIN,
    [PB__STATE__STATE_FAILED] = AGAIN,
    [PB__STATE__STATE_TIMEOUT] = AGAIN,
    [PB__STATE__STATE_CANCELLED] = AGAIN,
    [PB__STATE__STATE_SKIPPED] = AGAIN,
    [PB__STATE__STATE_INTERRUPTED] = AGAIN,
};

static void count(const StoredJob *job, Pb__State state, int change) {
    Engine *engine = stored_engine(job);
    uint64_t *const totals[] = {&engine->counts.waiting, &engine->counts.queued,
                                &engine->counts.running};

    if (state_has_ended(state))
        return;
    *totals[state] += (uint64_t)change;
    job->queue->counts[state] += (uint64_t)change;
}

void state_enter(const StoredJob *job, Pb__State state) {
    count(job, state, 1);
}

void state_change(const StoredJob *job, uint64_t id, Pb__State from, Pb__State to, int exit_code) {
    Engine *engine = stored_engine(job);
    JobQueue *queue = job->queue;

    assert(next_states[from] & 1U << to);
    count(job, from, -1);
    count(job, to, 1);
    if (state_has_ended(from) != state_has_ended(to))
        dependencies_update(engine, id, to);
    if (to >= PB__STATE__STATE_RUNNING)
        announce_state(job, id, to, exit_code);
    if (state_has_ended(to))
        queue->ended++;
    if (state_is_failure(to))
        queue->ended_failed++;
    if (queue_live_count(queue) == 0)
        waiters_wake(engine, &queue->waiters);
}

RetryPolicy retry_policy(const Spec *spec) {
    RetryPolicy policy = {spec->exec->retry, DEFAULT_BACKOFF, LIMIT_BACKOFF};

    if (spec->job->kind_case == PB__JOB__KIND_PUT) {
        const Pb__Put *put = spec->job->put;
        policy.retries = put->has_retry_case ? put->retry : DEFAULT_MESSAGE_RETRIES;
        if (put->has_backoff_case)
            policy.backoff = put->backoff_ns;
    } else if (spec->exec->has_backoff_case) {
        policy.backoff = spec->exec->backoff_ns;
    }
    if (spec->exec->restart) {
        policy.retries = UINT32_MAX;
        policy.longest_backoff = LIMIT_SERVICE_BACKOFF;
    }
    return policy;
}

bool retries_allow(Retries *retries, RetryPolicy policy, uint64_t ran_ns, uint64_t *ret_delay) {
    uint64_t delay = policy.backoff;

    if (ran_ns >= LIMIT_HEALTHY_RUN)
        retries->backoff_base = retries->failures;
    for (uint32_t i = retries->backoff_base;
         i < retries->failures && delay > 0 && delay < policy.longest_backoff; i++)
        delay *= 2;
    *ret_delay = MIN(delay, MAX(policy.backoff, policy.longest_backoff));
    return ++retries->failures <= policy.retries;
}
