/* The reason for an attempt's end, where its exit code does not say it. */
#pragma once

#include "engine/jobs/stored_job.h"

/* Leaves `why` alone if there is nothing to add. */
void explain_attempt(const StoredJob *job, const Pb__Run *run, Fault *why);
