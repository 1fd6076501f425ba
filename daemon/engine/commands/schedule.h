/*
 * A command that repeats. The schedule only waits: each firing of its trigger adds a run, which is
 * a command like any other, and the schedule ends only after the last of them.
 */
#pragma once

#include "engine/jobs/stored_job.h"

extern const JobType schedule_type, run_type;

/* `firing` is the path that changed, or the event's data. */
int schedule_fire(StoredJob *job, ProtobufCBinaryData firing, Fault *fault);

/* For a hot folder. A file that cannot have its run yet is found again by schedule_catch_up(). */
int schedule_take_file(StoredJob *job, Sighting sighting, Fault *fault);

/* Takes any job. */
void schedule_catch_up(StoredJob *job);

/* A run that no firing has asked for. */
int schedule_check_room(const StoredJob *job, Fault *fault);
int schedule_add_run(StoredJob *job, Fault *fault);

/* It has another spec, which `differs` in more than what it inherits. 0 or -ENOMEM. */
int schedule_changed(StoredJob *job, bool same_trigger, bool differs);

/* NULL if it has no live run, or is no schedule. */
StoredJob *schedule_current_run(const StoredJob *job);

/* 0 if it has had none, or is no schedule. */
uint64_t schedule_last_run(const StoredJob *job);
