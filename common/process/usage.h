/* What the `members` of a tree use, as of its last search. */
#pragma once

#include "common/process/tree.h"

/* In nanoseconds, with the children that they have waited for. */
uint64_t tree_cpu_time(const ProcessTree *tree);

/*
 * Memory is in bytes, resident or swapped out. Pages of files are left out, as the kernel can drop
 * them. This figure is quick to get, and counts a page once for each process that has it.
 */
uint64_t tree_resident_memory(const ProcessTree *tree);

/* This counts it once, and for that the kernel walks their page tables. */
uint64_t tree_proportional_memory(const ProcessTree *tree);
