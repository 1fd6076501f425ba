/* A job whose work the engine does. It is held for as long as the engine has a request of it. */
#pragma once

#include "engine/engine.h"
#include "job/kind.h"

typedef struct JobCallEnd {
    CallEnd request;
    Job *job; /* NULL until it is sent */
} JobCallEnd;

/* Such a kind's own struct begins with this. */
typedef struct CallJob {
    Job job;
    Call call;
    JobCallEnd drop;
    void (*answered)(struct CallJob *job); /* while the job is active */
    bool in_flight;
    bool was_answered; /* at least once */
    bool is_over;      /* its last answer has come */
} CallJob;

void call_job_start(CallJob *job, void (*answered)(CallJob *job));

/* After an answer with `more`, once that is no longer needed. */
void call_job_go_on(CallJob *job);

/* The usual `answered`: it fires, finishes or fails the job. */
void call_job_take_answer(CallJob *job);

/* True if the engine has never seen the call, and now never will. */
bool call_job_withdraw(CallJob *job);

/* Sends a REQUEST_CANCEL or a REQUEST_DROP, at most once for each `end`. */
void call_job_send_end(CallJob *job, JobCallEnd *end, RequestType type);

/* A kind's `cancel`, for a call that only waits or reads; its `report`; and its `release`. */
bool call_job_drop(Job *job);
bool call_job_report(Job *job, Pb__Event *event);
void call_job_release(Job *job);
