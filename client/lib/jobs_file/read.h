/* What a jobs file means: the jobs and the queues of an Apply. */
#pragma once

#include "lib/jobs_file/tree.h"
#include "proto/limits.h"

#define DEFAULT_SHELL "/bin/sh"

/*
 * Fills in `jobs` and `queues`, which then point into `arena`. 0, or a negative errno value with
 * the cause in the tree's fault.
 */
int jobs_file_read(Tree *tree, Arena *arena, Pb__Apply *apply);
