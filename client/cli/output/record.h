/* Records of stored jobs, put into words. */
#pragma once

#include "proto/frame.h"

static inline bool record_is(const Pb__Record *record, const char *kind) {
    return strcmp(record->kind, kind) == 0;
}

static inline bool record_has_ended(const Pb__Record *record) {
    return record->state >= PB__STATE__STATE_OK;
}

/* Its argv as a shell would read it, once text_print() has escaped it. The caller frees it. */
char *record_argv(const Pb__Record *record);

/* The same, but a command for the shell is as it was typed. */
char *record_command(const Pb__Record *record);

static inline bool state_is_failure(Pb__State state) {
    return state == PB__STATE__STATE_FAILED || state == PB__STATE__STATE_TIMEOUT ||
           state == PB__STATE__STATE_INTERRUPTED;
}

typedef struct Ending {
    char text[96];
} Ending;

/* "failed with exit code 2", for the state in which it, or its last run or attempt, ended. */
Ending record_ending(const Pb__Record *record, Pb__State state);

/* The exit status that stands for a job that has ended. */
int record_exit_status(const Pb__Record *record);

/*
 * A message's result. A program gets the exact bytes, and a terminal gets escaped lines. If it
 * was cut, it says so and returns false.
 */
bool record_print_result(const Pb__Record *record);

/* Says on standard error how it ended, and why. */
void record_complain(const Pb__Record *record);
