/* Running libphase's jobs, for commands that cannot go on if one fails. */
#pragma once

#include <phase.h>

#include "proto/frame.h"

/* The process's one handle. It connects when a job needs the daemon, and starts that. */
phase_t *jobs_handle(void);

/* The job's failure ends phasectl, with the cause. Returns the job. */
phase_id jobs_require(phase_id job);

/* Runs until no job is left. */
void jobs_run(void);

/* Runs the callbacks that are due. False once no job is left. */
bool jobs_dispatch(void);

/* Flushes standard output, and waits for callbacks, `other_fd` or the timeout. Each may be -1. */
void jobs_wait(int other_fd, int timeout_ms);

/* As jobs_run(), for output that a reader should get as it comes. */
void jobs_follow(void);

/* For phase_ride_through(): says on a terminal that it waits for the next daemon. */
phase_callback jobs_tell_loss;

/*
 * Acts on the jobs, and returns when that is done. It waits out a cancel, which returns before the
 * processes have gone, so that `cancel web; start web` works.
 */
void jobs_manage(phase_action action, char **jobs, phase_callback *then);

/* The event's details as that message, which lasts as long as the arena. */
void *event_details(const phase_event *event, const ProtobufCMessageDescriptor *type, Arena *arena);

/* Prints them as a line of JSON. */
phase_callback event_print_json;

/* Prints the id of each job that it has stored. */
phase_callback event_print_ids;
void event_show_warning(const phase_event *event);

/* Ends phasectl if the job was invalid or the daemon is lost, as opposed to a job that has failed.
 */
void event_require_start(const phase_event *event);

/* The exit status for a job's last event. Unless that is 0, the cause goes to standard error. */
int event_outcome(const phase_event *event);
