/*
 * Makes a command's process: the caller's in every way that it can be, and in none the keeper's.
 * Nothing here waits for its exec, since it may hang on any path that it was given.
 */
#pragma once

#include "common/arena.h"
#include "common/fd_list.h"
#include "keeper/capture.h"
#include "keeper/child.h"

typedef void StartProblemHandler(const StartProblem *problem);

int spawn_init(Loop *loop, StartProblemHandler *handler);

/* The loop does this too. Call it before judging a child that has exited with EXIT_NOT_FOUND. */
void spawn_read_problems(void);

/* The variable that each process of the slot's attempt inherits. */
TreeLabel spawn_marker(const LedgerSlot *slot);

/*
 * These two may take over `arena`, which holds `start`. Do not use `start` afterwards.
 *
 * `streams` are those of Start.streams, and the slot gets the pid.
 */
int spawn_command(const Pb__Start *start, Arena *arena, FdList *streams, Capture *capture,
                  LedgerSlot *slot);

/* In "/", with /dev/null for its streams. Returns its pid or a negative errno. */
pid_t spawn_stop_command(const Pb__Start *start, Arena *arena, const LedgerSlot *slot);

/*
 * Kills the slot's process if it has not reached its program, which then never runs. There is no
 * need to wait for its death, which a mount that hangs may put off for ever.
 */
bool spawn_abort(const LedgerSlot *slot);
