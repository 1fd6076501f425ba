/* What the engine does for each kind of call. The loop has validated them. */
#pragma once

#include "engine/jobs/stored_job.h"

/* A handler returns one of these, or a negative errno value with a fault. */
enum {
    CALL_DONE,   /* the answer is ready */
    CALL_WRITES, /* it is sent once the changes are on disk; `unstored` must be set */
    CALL_WAITS,  /* a waiter has the call */
};

typedef int CallHandler(Engine *engine, Call *call, Fault *fault);

CallHandler call_exec, call_detach, call_await, call_manage, call_list, call_history, call_queue;
CallHandler call_subscribe, call_edit, call_apply, call_backup;

/* The `unstored` of a call whose change stays in memory when the store fails. */
#define DONE_BUT_UNSTORED "it is done, but not yet on disk: "

static inline int name_is_taken(const StoredJob *holder, const char *cure, Fault *fault) {
    return fault_set(fault, EEXIST,
                     "the name \"%s\" belongs to job %" PRIu64 ", which has not ended%s",
                     holder->name, holder->id, cure);
}

/* A Manage from START on, for jobs that have not ended. */
int control_jobs(Engine *engine, const Pb__Manage *manage, Pb__Event *event, Fault *fault);

/* That job or message is about to be removed. Whoever waits for its queue must still hear of it. */
void await_remember_result(const StoredJob *job, uint64_t id);

/* ---- Other requests ---- */

void take_trigger_report(Engine *engine, const TriggerReport *report);
void take_status_request(Engine *engine, StatusRequest *request);
