/* Changing a stored job in place. */
#pragma once

#include "engine/jobs/stored_job.h"

/* Gives a live job another spec with the same name. If that fails, it keeps the former one. */
int stored_change_spec(StoredJob *job, Spec *spec, Fault *fault);
