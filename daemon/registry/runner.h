/* The daemon's connection to its keeper, which it finds or starts when it first needs one. */
#pragma once

#include "common/fault.h"
#include "keeper.pb-c.h"
#include "loop/channel.h"
#include "proto/process_settings.h"
#include "registry/template.h"

typedef struct JobQueue JobQueue;

typedef struct Runner {
    Channel channel;
    Task flush;
    Timer reconnect;
    uint64_t epoch;    /* 0 until the keeper has told what it knows */
    unsigned failures; /* in a row */
    Fault fault;

    ProcessSettings own;               /* which a keeper that we start inherits */
    const Pb__ProcessSettings *keeper; /* NULL if it has not told them */
    Arena keeper_arena;
    bool retiring;       /* we have hung up on an outdated keeper, and wait for it to do so too */
    bool tried_retiring; /* since the last start: one that still writes a log stays */
} Runner;

void runner_init(Runner *runner);
void runner_close(Registry *registry);

/* If it is not, this sets about it. Every queue is unsettled when it is. */
bool runner_is_ready(Registry *registry);

/* Where the commands of that caller would fall short of its process settings. */
Shortfall runner_shortfall(const Runner *runner, const Pb__Caller *caller);

/* Passes on copies of `streams`, which may be NULL. */
int runner_start(Registry *registry, const Pb__Start *start, const FdList *streams);

/* These are lost with the connection, and are made good when the next one is reconciled. */
void runner_stop(Registry *registry, const Pb__Attempt *attempt);
void runner_withdraw_starts(
    JobQueue *queue); /* of its commands that have yet to reach their programs */
void runner_forget(Registry *registry, uint64_t job, uint32_t number);
