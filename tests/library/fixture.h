/* A daemon, a scratch working directory and an open handle for each test, and a trace of calls. */
#pragma once

#include <phase.h>
#include <string.h>

#include "tests/unit/suite.h"

#define HOUR (3600 * PHASE_SECONDS)

#define RUN_WITH_DAEMON(name, ...) run_with_daemon(CASE_OF(name, __VA_ARGS__))

/* Runs the loop to its end, and compares the words that the callbacks noted. */
#define ASSERT_RUN(status, words)                  \
    do {                                           \
        ck_assert_int_eq(phase_run(loop), status); \
        ck_assert_str_eq(trace, words);            \
    } while (0)

extern phase_t *loop;
extern pid_t daemon_pid;
extern char trace[];

int run_with_daemon(TCase *tcase);

/* With SIGKILL. It is gone when this returns. */
void kill_daemon(void);
void start_daemon(void);

void note(const char *word);

/* Notes its context, which is a string. */
phase_callback say;

/* Notes how and where the job stands, as in "cancelled@close" or "ENOENT@pending". */
phase_callback say_outcome;

int64_t now(void);

/* Makes a callback slow. */
void stall(int64_t duration);
