/*
 * A worker completes, fails or gives back messages. Only the lease that stands can do so.
 *
 * A worker goes on renewing all its leases, so a message whose settlement was merely refused would
 * run for ever. Such a settlement fails the attempt instead, and then reports its error.
 */
#include <stdio.h>

#include "common/utf8.h"
#include "kinds/kinds.h"
#include "kinds/stored/operation.h"
#include "proto/fields.h"
#include "registry/messages/worker.h"

enum {
    LONGEST_CHARACTER = 4
};

typedef struct SettleJob {
    OperationJob base;
    Buffer refused;
    const char *flaw;
    Pb__Error error;
} SettleJob;

/* What becomes of one message. */
typedef struct Outcome {
    Pb__Verdict verdict;
    int32_t exit_code;
    ProtobufCBinaryData result;
    bool cut;
    const char *flaw;
} Outcome;

/* Only what leaves in doubt which deliveries are meant. */
static const char *validate(const Step *step) {
    const Pb__Settle *settle = step->spec->settle;

    if (settle->n_leases != settle->n_jobs)
        return "`leases` does not match `jobs`";
    if (settle->n_jobs > LIMIT_WINDOW)
        return "there are more than 65536 messages to settle";
    return NULL;
}

/* A flaw that concerns all its messages, or NULL. */
static const char *find_common_flaw(const Step *step) {
    const Pb__Settle *settle = step->spec->settle;
    Fault fault;

    if (fields_check_known(&step->spec->base, &fault) < 0)
        return step_keep_cause(step, fault.message);
    if (settle->n_results > 0 && settle->n_results != settle->n_jobs)
        return "`results` does not match `jobs`";
    if (settle->exit_code < 0 || settle->exit_code > 255)
        return "an exit code is from 0 to 255";
    return NULL;
}

static Outcome outcome_of(const Pb__Settle *settle, size_t index, const char *common_flaw) {
    Outcome outcome = {.verdict = settle->verdict, .exit_code = settle->exit_code};

    outcome.flaw = common_flaw;
    if (!common_flaw && settle->n_results > 0 && settle->results[index].len > LIMIT_RESULT)
        outcome.flaw = "a result is beyond the limit of 64 KiB";
    if (outcome.flaw)
        outcome.verdict = PB__VERDICT__VERDICT_FAIL;
    else if (settle->n_results > 0)
        outcome.result = settle->results[index];
    outcome.cut = settle->cut && !outcome.flaw;
    if (outcome.exit_code < 1 || outcome.exit_code > 255)
        outcome.exit_code = 1;
    return outcome;
}

/* Cuts between two characters, and mends what is not UTF-8. */
static void fit_reason(char *reason) {
    size_t length = strlen(reason), kept = 0;
    uint32_t character;

    while (kept < length) {
        size_t next = kept + MAX(utf8_decode(reason + kept, length - kept, &character), 1);
        if (next > LIMIT_REASON)
            break;
        kept = next;
    }
    reason[kept] = '\0';
    utf8_mend(reason);
}

static int fail_attempt(Message *message, const Outcome *outcome, const char *given, uint64_t now) {
    char reason[LIMIT_REASON + LONGEST_CHARACTER];

    if (outcome->flaw)
        snprintf(reason, sizeof(reason), "the worker's answer was refused: %s%s%s", outcome->flaw,
                 *given ? "; it said: " : "", given);
    else
        snprintf(reason, sizeof(reason), "%s", given);
    fit_reason(reason);
    if (message_answer(message, outcome->result, outcome->cut, reason) < 0)
        return -ENOMEM;
    message_fail(message, PB__CAUSE__CAUSE_SETTLED, outcome->exit_code, now);
    return 1;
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
static int settle_one(Message *message, const Pb__Settle *settle, size_t index,
                      const Outcome *outcome, uint64_t now) {
    const Pb__Standing *standing = &message->standing;

    if (!standing->lease || standing->worker != settle->worker ||
        standing->lease != settle->leases[index])
        return 0;
    if (standing->state != PB__STATE__STATE_RUNNING)
        return standing->cause == PB__CAUSE__CAUSE_SETTLED &&
               outcome->verdict == (standing->exit_code ? PB__VERDICT__VERDICT_FAIL
                                                        : PB__VERDICT__VERDICT_COMPLETE);
    if (outcome->verdict == PB__VERDICT__VERDICT_GIVE_BACK) {
        message_give_back(message);
        return 1;
    }
    if (outcome->verdict == PB__VERDICT__VERDICT_FAIL)
        return fail_attempt(message, outcome, settle->reason, now);
    if (message_answer(message, outcome->result, outcome->cut, "") < 0)
        return -ENOMEM;
    message_complete(message, now);
    return 1;
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    SettleJob *job = (SettleJob *)operation->job;
    const Pb__Settle *settle = job_spec(operation->job)->settle;
    uint64_t now = clock_read(CLOCK_REALTIME);
    Pb__Renew heartbeat = PB__RENEW__INIT;
    const char *common_flaw = find_common_flaw(job_step(operation->job));
    Entry *entry = NULL;

    job->flaw = common_flaw;
    heartbeat.worker = settle->worker;
    worker_renew(registry, &heartbeat);
    for (uint32_t i = 0; i < settle->n_jobs; i++) {
        Outcome outcome = outcome_of(settle, i, common_flaw);
        if (outcome.flaw)
            job->flaw = outcome.flaw;
        entry = entry_near(registry, entry, settle->jobs[i]);
        Message *message = entry_message(entry, settle->jobs[i]);
        int r = message ? settle_one(message, settle, i, &outcome, now) : 0;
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
    SettleJob *settlement = (SettleJob *)job;
    const Buffer *refused = &settlement->refused;

    /* The worker takes a failure as final, and would renew these leases for as long as it lived. */
    if (event->error && !((OperationJob *)job)->operation.awaits_commit)
        scope_fail(job_scope(job), -job->batch->error);
    if (event->status != PB__STATUS__STATUS_OK)
        return false;
    if (settlement->flaw) {
        settlement->error = error_message(EINVAL, settlement->flaw);
        event->status = PB__STATUS__STATUS_ERROR;
        event->error = &settlement->error;
    }
    event->refused = buffer_data(refused);
    event->n_refused = buffer_size(refused) / sizeof(uint32_t);
    return event->n_refused > 0 || settlement->flaw;
}

/* Neither a cancel nor a timeout may leave the messages unsettled. */
static bool cancel(Job *job) {
    return false;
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
    .cancel = cancel,
    .release = release,
};
