/* A plan that runs with no client. The loop runs it, and reports what must be stored. */
#pragma once

#include "engine/jobs/stored_job.h"

extern const JobType plan_type;

/* Keeps the report until it is on disk. */
void plan_report(Engine *engine, PlanReport *report);

/* Stores with the next commit that a plan's step has added that command, so it never adds another.
 */
int plan_note_command(Engine *engine, uint64_t plan, uint64_t step, uint64_t command);
void plan_write_commands(Engine *engine);

/* The size of all its events so far. */
uint64_t plan_event_bytes(const StoredJob *job);

/* At a shutdown, gives back a report that the store could not take. */
void plan_refuse_report(StoredJob *job);
