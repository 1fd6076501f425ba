/* A worker completes, fails or gives back messages. Only the lease that stands can do so. */
#include "kinds/kinds.h"
#include "kinds/operation.h"
#include "proto/base/utf8.h"
#include "registry/messages/worker.h"

typedef struct SettleJob {
    OperationJob base;
    Buffer refused;
} SettleJob;

static const char *validate(const Step *step) {
    const Pb__Settle *settle = step->spec->settle;

    if ((unsigned)settle->verdict > PB__VERDICT__VERDICT_GIVE_BACK)
        return "the verdict is unknown";
    if (settle->n_leases != settle->n_jobs ||
        (settle->n_results > 0 && settle->n_results != settle->n_jobs))
        return "`leases` and `results` do not match `jobs`";
    if (settle->n_jobs > LIMIT_WINDOW)
        return "there are more than 65536 messages to settle";
    for (size_t i = 0; i < settle->n_results; i++)
        if (settle->results[i].len > LIMIT_RESULT)
            return "a result is beyond the limit of 64 KiB";
    if (settle->exit_code < 0 || settle->exit_code > 255)
        return "an exit code is from 0 to 255";
    if (strlen(settle->reason) > LIMIT_REASON)
        return "the reason is longer than 1024 bytes";
    return utf8_valid(settle->reason, strlen(settle->reason)) ? NULL : "the reason is not UTF-8";
}

/* Neighbours mostly share a bundle. */
static Entry *entry_near(Registry *registry, Entry *last, uint64_t id) {
    return last && id >= last->first_id && id <= last->id ? last : entry_by_id(registry, id);
}

/* One that is not in memory has ended, perhaps by this very request before a restart. */
static void look_up(Operation *operation, Registry *registry) {
    const Pb__Settle *settle = job_spec(operation->job)->settle;
    Entry *entry = NULL;

    for (size_t i = 0; i < settle->n_jobs; i++)
        if (!(entry = entry_near(registry, entry, settle->jobs[i])))
            commits_look_up(registry, reference_of(settle->jobs[i]).text);
}

/* 1 if it is settled as was asked, now or before, and 0 if it is refused. */
static int settle_one(Message *message, const Pb__Settle *settle, size_t index, uint64_t now) {
    const Pb__Standing *standing = &message->standing;
    bool fails = settle->verdict == PB__VERDICT__VERDICT_FAIL;

    if (!standing->lease || standing->worker != settle->worker ||
        standing->lease != settle->leases[index])
        return 0;
    if (standing->state != PB__STATE__STATE_RUNNING)
        return standing->cause == PB__CAUSE__CAUSE_SETTLED &&
               settle->verdict == (standing->exit_code ? PB__VERDICT__VERDICT_FAIL
                                                       : PB__VERDICT__VERDICT_COMPLETE);
    if (settle->verdict == PB__VERDICT__VERDICT_GIVE_BACK) {
        message_give_back(message);
        return 1;
    }

    if (message_answer(message, settle->n_results ? settle->results[index] : bytes_of(NULL, 0),
                       fails ? settle->reason : "") < 0)
        return -ENOMEM;
    if (fails)
        message_fail(message, PB__CAUSE__CAUSE_SETTLED, settle->exit_code ?: 1, now);
    else
        message_complete(message, now);
    return 1;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    SettleJob *job = (SettleJob *)operation->job;
    const Pb__Settle *settle = job_spec(operation->job)->settle;
    uint64_t now = clock_read(CLOCK_REALTIME);
    Pb__Renew heartbeat = PB__RENEW__INIT;
    Entry *entry = NULL;

    heartbeat.worker = settle->worker;
    worker_renew(registry, &heartbeat);
    for (uint32_t i = 0; i < settle->n_jobs; i++) {
        entry = entry_near(registry, entry, settle->jobs[i]);
        Message *message = entry_message(entry, settle->jobs[i]);
        int r = message ? settle_one(message, settle, i, now) : 0;
        if (r < 0 || (r == 0 && buffer_append(&job->refused, &i, sizeof(i)) < 0))
            return fault_system(fault, ENOMEM, "cannot settle all the messages");
    }
    return OPERATION_WRITES;
}

static void start(Job *job) {
    static const OperationType type = {look_up, apply, .unstored = DONE_BUT_UNSTORED};
    operation_start(job, &type);
}

static bool report(Job *job, Pb__Event *event) {
    const Buffer *refused = &((SettleJob *)job)->refused;

    /* The worker takes a failure as final, and would renew these leases for as long as it lived. */
    if (event->error && !((OperationJob *)job)->operation.awaits_commit)
        scope_fail(job_scope(job), -job->batch->error);
    if (event->status != PB__STATUS__STATUS_OK)
        return false;
    event->refused = buffer_data(refused);
    event->n_refused = buffer_size(refused) / sizeof(uint32_t);
    return event->n_refused > 0;
}

static void release(Job *job) {
    buffer_free(&((SettleJob *)job)->refused);
}

const Kind settle_kind = {
    .size = sizeof(SettleJob),
    .has_effect = true,
    .reports_all = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = operation_cancel,
    .release = release,
};
