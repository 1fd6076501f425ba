#pragma once

#include "engine/jobs/stored_job.h"

/* It must be WAITING. */
void stored_move(StoredJob *job, JobQueue *queue);

/* Moves a WAITING command to the queue that an edit has named. A running one has kept its slot. */
void stored_requeue(StoredJob *job);
