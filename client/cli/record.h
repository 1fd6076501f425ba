/* Records of stored jobs: fetching them, and putting them into words. */
#pragma once

#include "cli/command.h"
#include "cli/session.h"
#include "proto/reference.h"

#define STATE_COUNT (PB__STATE__STATE_INTERRUPTED + 1)

/* A set of states has a bit for each. */
#define STATE_BIT(NAME) (1U << PB__STATE__STATE_##NAME)
#define STATES_LIVE (STATE_BIT(OK) - 1)
#define STATES_ENDED ((1U << STATE_COUNT) - STATE_BIT(OK))

/* The value of --state: names with commas between them. */
unsigned states_read(const Arguments *arguments);

/* Asks for the jobs of a queue in some states, in pages. NULL and 0 mean all. */
void records_request(Connection *connection, const char *queue, unsigned states, bool with_runs);

/* Asks for a schedule's runs: those after an id, and only the `latest` unless that is 0. */
void runs_request(Connection *connection, uint64_t schedule, uint64_t after, uint32_t latest);

/* The first of its runs with an id above `after` and, if `live`, that has not ended. 0 for none. */
uint64_t runs_first(Connection *connection, uint64_t schedule, uint64_t after, bool live);

static inline bool record_is(const Pb__Record *record, const char *kind) {
    return strcmp(record->kind, kind) == 0;
}

/* Jobs, by id or name. They last until the next reply. */
Pb__Record **records_fetch(Connection *connection, char **jobs, size_t count);
Pb__Record *record_fetch(Connection *connection, const char *job);

static inline Pb__Await await_of_job(char *job) {
    Pb__Await await = PB__AWAIT__INIT;
    await.target_case = PB__AWAIT__TARGET_JOB;
    await.job = job;
    return await;
}

static inline bool record_has_ended(const Pb__Record *record) {
    return record->state >= PB__STATE__STATE_OK;
}

/* Its argv as a shell would read it, once text_print() has escaped it. The caller frees it. */
char *record_command(const Pb__Record *record);

/* The exit status that stands for a job that has ended. */
int record_exit_status(const Pb__Record *record);

/*
 * A message's result. A program gets the exact bytes, and a terminal gets escaped lines. If it
 * was cut, it says so and returns false.
 */
bool record_print_result(const Pb__Record *record);

/* Says on standard error how it ended, and why. */
void record_complain(const Pb__Record *record);
