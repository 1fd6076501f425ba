/*
 * The daemon's log: systemd's journal if that is its standard error, a capped file in the state
 * folder if it runs in the background, and else standard error. A thread does the writing, and
 * what a stalled reader has no room for is dropped and counted, so the loop never waits.
 */
#pragma once

#include <syslog.h>

#include "loop/loop.h"

/* `state_folder` is NULL for a daemon in the foreground. */
int journal_open(Loop *loop, const char *state_folder);

/* Gives what is left a moment to be written. */
void journal_close(void);

/* A field, such as "PHASE_JOB=7", for the next entry. Only the journal has fields. */
void journal_field(const char *format, ...) PRINTF(1);

/* Control characters in the message become '?'. */
void journal_say(int priority, const char *format, ...) PRINTF(2);

/* Whether the entries go to systemd's journal. */
bool journal_is_native(void);
