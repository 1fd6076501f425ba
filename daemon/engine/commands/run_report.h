/* Tells someone who watches a schedule on a terminal how each run has ended. */
#pragma once

#include "engine/jobs/stored_job.h"

void run_report(const StoredJob *run);
