/* Makes a command's process: the caller's in every way that it can be, and in none the keeper's. */
#pragma once

#include "keeper.pb-c.h"
#include "keeper/capture.h"
#include "proto/base/parcel.h"

/*
 * `marker` is one more variable, and `streams` are those of Start.streams. The slot gets the pid of
 * any process that was made. On failure that one has been reaped, and the slot has the obstacle.
 */
int spawn_command(const Pb__Start *start, const char *marker, Parcel *streams, Capture *capture,
                  LedgerSlot *slot);

/* Makes a process in "/", with /dev/null for its streams. Returns its pid or a negative errno. */
pid_t spawn_aside(const Pb__Start *start, const char *marker);
