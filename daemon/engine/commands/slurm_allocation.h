/* What salloc, sbatch and srun leave in a caller's environment. srun would read it as options. */
#pragma once

#include <stdbool.h>

#include "phase.pb-c.h"

bool slurm_is_in_allocation(const Pb__Caller *caller);

/* Whether the variable of that name describes the allocation, and is no setting of the user's. */
bool slurm_describes_allocation(const char *name);
