#pragma once

#include "engine/jobs/stored_job.h"

/* Moves a WAITING command to the queue that an edit has named. A running one has kept its slot. */
void stored_requeue(StoredJob *job);
