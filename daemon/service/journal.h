/*
 * The daemon's log: systemd's journal if that is its standard error, a capped file in the state
 * folder if it runs in the background, and else standard error. A thread does the writing, and
 * what a stalled reader has no room for is dropped and counted, so nobody ever waits.
 */
#pragma once

#include <syslog.h>

#include "common/buffer.h"
#include "common/macros.h"

/* `state_folder` is NULL for a daemon in the foreground. In between, any thread may write. */
int journal_open(const char *state_folder);

/* Gives what is left a moment to be written. */
void journal_close(void);

/* Adds a field, such as "PHASE_JOB=7", to those of an entry. Only the journal has fields. */
void journal_field(Buffer *fields, const char *format, ...) PRINTF(2);

/* Frees the fields. Control characters in the message become '?'. */
void journal_send(Buffer *fields, int priority, const char *format, ...) PRINTF(3);

#define journal_say(priority, ...) journal_send(&(Buffer){0}, priority, __VA_ARGS__)

/* Whether the entries go to systemd's journal. */
bool journal_is_native(void);
