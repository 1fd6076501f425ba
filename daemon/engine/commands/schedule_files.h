/*
 * The runs of a hot folder. Those for one file take turns.
 *
 * Linux does not tell who wrote a file, so one that changes during its run has another, even if the
 * command changed it. That ends when a run leaves the bytes as they were, or else with a run that
 * fails unstarted: then the user is told, and can still retry it if the writer was somebody else.
 */
#pragma once

#include "engine/commands/schedule_state.h"

/* These take the runs of any live schedule. */
void schedule_files_add_run(Run *run);
void schedule_files_remove_run(Run *run);
const StoredJob *schedule_files_earlier_run(const Run *run);

/* When it has no live runs. */
void schedule_files_clear(Schedule *schedule);
