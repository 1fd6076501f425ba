/*
 * Makes a command's process: the caller's in every way that it can be, and in none the keeper's.
 * Nothing here waits for its exec, since it may hang on any path that it was given.
 */
#pragma once

#include "common/fd_list.h"
#include "keeper/capture.h"
#include "keeper/child.h"

typedef void StartProblemHandler(void *context, const StartProblem *problem);

int spawn_init(Loop *loop, StartProblemHandler *handler, void *context);

/* The loop does this too. Call it before judging a child that has exited with EXIT_NOT_FOUND. */
void spawn_read_problems(void);

/* `marker` is one more variable, and `streams` are those of Start.streams. The slot gets the pid.
 */
int spawn_command(const Pb__Start *start, const char *marker, FdList *streams, Capture *capture,
                  LedgerSlot *slot);

/* Makes a process in "/", with /dev/null for its streams. Returns its pid or a negative errno. */
pid_t spawn_aside(const Pb__Start *start, const char *marker);

/*
 * Kills the slot's process if it has not reached its program, which then never runs. There is no
 * need to wait for its death, which a mount that hangs may put off for ever.
 */
bool spawn_abort(const LedgerSlot *slot);
