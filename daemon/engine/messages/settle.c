/*
 * A worker completes, fails or gives back messages. Only the lease that stands can do so.
 *
 * A worker goes on renewing all its leases, so a message whose settlement was merely refused would
 * run for ever. Such a settlement fails the attempt instead, and then reports its error.
 */
#include <stdio.h>

#include "common/utf8.h"
#include "engine/jobs/load.h"
#include "engine/messages/errors.h"
#include "engine/messages/message.h"
#include "engine/messages/messages.h"
#include "proto/fields.h"

enum {
    LONGEST_CHARACTER = 4
};

/* What becomes of one message. */
typedef struct Verdict {
    Pb__Verdict verdict;
    int32_t exit_code;
    ProtobufCBinaryData result;
    bool cut;
    Retry retry;
    const char *flaw;
} Verdict;

/* A flaw that concerns all its messages, or NULL. */
static const char *find_common_flaw(const Pb__Job *spec, Fault *unknown) {
    const Pb__Settle *settle = spec->settle;

    if (fields_check_known(&spec->base, unknown) < 0)
        return unknown->message;
    if (settle->n_results > 0 && settle->n_results != settle->n_jobs)
        return "`results` does not match `jobs`";
    if (settle->exit_code < 0 || settle->exit_code > 255)
        return "an exit code is from 0 to 255";
    if (settle->retry_after_ns > LIMIT_DURATION)
        return "the delay before a retry is negative or longer than 100 years";
    return NULL;
}

static Verdict verdict_for(const Pb__Settle *settle, size_t index, const char *common_flaw) {
    Verdict verdict = {
        .verdict = settle->verdict, .exit_code = settle->exit_code, .flaw = common_flaw};

    if (!common_flaw && settle->n_results > 0 && settle->results[index].len > LIMIT_RESULT)
        verdict.flaw = "a result is beyond the limit of 1 MiB";
    if (verdict.flaw)
        verdict.verdict = PB__VERDICT__VERDICT_FAIL;
    else if (settle->n_results > 0)
        verdict.result = settle->results[index];
    verdict.retry = (Retry){.never = settle->permanent,
                            .has_delay = settle->has_retry_after_case && !common_flaw,
                            .delay = settle->retry_after_ns};
    verdict.cut = settle->cut && !verdict.flaw;
    if (verdict.exit_code < 1 || verdict.exit_code > 255)
        verdict.exit_code = 1;
    return verdict;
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

static int keep_answer(Message *message, const Verdict *verdict, const char *given, uint64_t now) {
    char reason[LIMIT_REASON + LONGEST_CHARACTER];
    Pb__Answer answer = PB__ANSWER__INIT;
    Pb__AttemptError error = PB__ATTEMPT_ERROR__INIT;

    answer.index = message_index(message);
    answer.result = verdict->result;
    answer.cut = verdict->cut;
    if (verdict->verdict != PB__VERDICT__VERDICT_FAIL)
        return errors_keep(message, &answer, NULL);

    if (verdict->flaw)
        snprintf(reason, sizeof(reason), "the worker's answer was refused: %.900s%s%s",
                 verdict->flaw, *given ? "; it said: " : "", given);
    else
        snprintf(reason, sizeof(reason), "%s", given);
    fit_reason(reason);
    answer.reason = error.reason = reason;
    error.ended_at = now;
    error.has_exit_code_case = PB__ATTEMPT_ERROR__HAS_EXIT_CODE_EXIT_CODE;
    error.exit_code = verdict->exit_code;
    return errors_keep(message, &answer, &error);
}

static bool was_settled_so(const Pb__MessageState *progress, Pb__Verdict verdict) {
    return progress->cause == PB__CAUSE__CAUSE_SETTLED &&
           verdict ==
               (progress->exit_code ? PB__VERDICT__VERDICT_FAIL : PB__VERDICT__VERDICT_COMPLETE);
}

/* 1 if it is settled as was asked, now or before, and 0 if it is refused. */
static int settle_one(Message *message, const Pb__Settle *settle, size_t index,
                      const Verdict *verdict, uint64_t now) {
    const Pb__MessageState *progress = &message->progress;

    if (!progress->lease || progress->worker != settle->worker ||
        progress->lease != settle->leases[index])
        return 0;
    if (progress->state != PB__STATE__STATE_RUNNING)
        return was_settled_so(progress, verdict->verdict) ? 1 : 0;

    if (verdict->verdict == PB__VERDICT__VERDICT_GIVE_BACK)
        message_give_back(message);
    else if (keep_answer(message, verdict, settle->reason, now) < 0)
        return -ENOMEM;
    else if (verdict->verdict == PB__VERDICT__VERDICT_FAIL)
        message_fail_as_told(message, verdict->exit_code, verdict->retry, now);
    else
        message_complete(message, now);
    return 1;
}

/* Neighbours mostly share a bundle. One that is not in memory may have ended before a restart. */
static int get_near(Engine *engine, uint64_t id, StoredJob **job, Fault *fault) {
    if (*job && id >= stored_first_id(*job) && id <= (*job)->id)
        return 0;
    stored_drop(*job);
    return stored_get(engine, id, job, fault);
}

static void report_flaw(Call *call, const char *flaw) {
    Pb__Error error = error_message(EINVAL, arena_copy_string(&call->arena, flaw));

    call->event.status = PB__STATUS__STATUS_ERROR;
    call->event.error = arena_copy(&call->arena, &error, sizeof(error));
}

int call_settle(Engine *engine, Call *call, Fault *fault) {
    const Pb__Settle *settle = call->spec->settle;
    Pb__Renew heartbeat = PB__RENEW__INIT;
    AUTO_DROP StoredJob *job = NULL;
    AUTO_BUFFER Buffer refused = {0};
    Fault unknown;
    const char *common_flaw = find_common_flaw(call->spec, &unknown), *flaw = common_flaw;
    uint64_t now = time_of_day();

    heartbeat.worker = settle->worker;
    messages_renew(engine, &heartbeat);
    for (uint32_t i = 0; i < settle->n_jobs; i++) {
        Verdict verdict = verdict_for(settle, i, common_flaw);
        if (verdict.flaw)
            flaw = verdict.flaw;
        int r = get_near(engine, settle->jobs[i], &job, fault);
        if (r < 0)
            return r;
        if (job && job->type == &bundle_type)
            r = settle_one(message_of(job, settle->jobs[i]), settle, i, &verdict, now);
        if (r < 0 || (r == 0 && buffer_append(&refused, &i, sizeof(i)) < 0))
            return out_of_memory(fault, "settle all the messages");
    }

    call->event.refused = (uint32_t *)bytes_copy(&call->arena, bytes_of_buffer(&refused)).data;
    call->event.n_refused = buffer_size(&refused) / sizeof(uint32_t);
    if (flaw)
        report_flaw(call, flaw);
    call->took_effect = true;
    call->unstored = DONE_BUT_UNSTORED;
    return CALL_WRITES;
}
