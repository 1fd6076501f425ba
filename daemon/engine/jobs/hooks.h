/*
 * Telling of a job's end. A hook, and a mail too, is an ordinary command that is added in the pass
 * that ends the job. So one transaction stores both, and a crash neither loses nor repeats it.
 */
#pragma once

#include "engine/jobs/stored_job.h"

/* That job, or that message of it, has just ended. */
void hooks_add(StoredJob *job, uint64_t id);
