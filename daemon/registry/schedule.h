/*
 * A command that repeats. The schedule only waits: each firing of its trigger adds a run, which is
 * a command like any other, and the schedule ends only after the last of them.
 */
#pragma once

#include "registry/entry.h"

extern const EntryType schedule_type;

/* `firing` is the path that changed, or the event's data. 0 or -ENOMEM. */
int schedule_fire(Entry *schedule, Pb__Job__KindCase trigger, ProtobufCBinaryData firing);

/* Adds the run that `now` asks for, unless one is under way. 0 or -ENOMEM. */
int schedule_run_now(Entry *schedule);

/* It has another template, which `differs` in more than what it inherits. 0 or -ENOMEM. */
int schedule_changed(Entry *schedule, bool same_trigger, bool differs);

/* These take any entry, and do nothing to one that is not of the sort that they name. */
Entry *schedule_current_run(const Entry *schedule);
void schedule_cancel_runs(Entry *schedule);
void schedule_let_runs_go(Entry *schedule);

void run_join(Entry *run);
bool run_must_wait(const Entry *run);
void run_leave(Entry *run);
