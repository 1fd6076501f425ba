#pragma once

#include "top/jobs.h"

/* Measures the tree of each running command, in one pass over /proc. */
void usage_sample(Jobs *jobs);
