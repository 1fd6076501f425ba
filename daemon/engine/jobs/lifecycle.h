/*
 * A stored job's life, as far as all types share it.
 *
 *   activate -> WAITING -> advance -> its type's `ready` -> ... -> end
 *
 * Any live job can be cancelled. One that runs ends only when its work has. An ended one can be
 * retried, which activates it again, or removed.
 */
#pragma once

#include "engine/jobs/stored_job.h"

/* Makes live a job that is new, or was loaded, or has ended. */
int stored_activate(StoredJob *job, Fault *fault);

/* Activates and saves a job from stored_new(). */
int stored_add(StoredJob *job, uint64_t now, Fault *fault);

void stored_set_state(StoredJob *job, Pb__State state);

/* Puts it back to WAITING, from where it moves on when it can. */
void stored_wait(StoredJob *job);

/* Moves a runnable job on, if nothing is in its way. */
void stored_advance(StoredJob *job);

void stored_end(StoredJob *job, Pb__State state);
void stored_cancel(StoredJob *job);

/* Its trigger has no more to give. With a verdict, the job ends so. */
void stored_end_trigger(StoredJob *job, Pb__State verdict, const char *reason);

/* Deletes an ended job from the store, with its logs. */
void stored_remove(StoredJob *job);

/* Takes back a job that never reached the store. */
void stored_discard(StoredJob *job, const char *reason);

/* The same for all from that id on, when an add has failed half way. */
void stored_discard_from(Engine *engine, uint64_t first_id);

/* ---- For each id, be it a job's or a message's ---- */

void member_cancel(StoredJob *job, uint64_t id);

/* These take one that has ended. */
int member_retry(StoredJob *job, uint64_t id, Fault *fault);
void member_remove(StoredJob *job, uint64_t id);
