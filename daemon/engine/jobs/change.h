/* Changing a stored job in place. */
#pragma once

#include "engine/jobs/stored_job.h"

/*
 * Gives a command or a schedule, live or ended, another spec of the same type. No other live job
 * may have its name. If that fails, it keeps the former one.
 */
int stored_change_spec(StoredJob *job, Spec *spec, Fault *fault);
