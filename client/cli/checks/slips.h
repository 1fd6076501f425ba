/* Warnings of what add and run accept, but was probably not meant. */
#pragma once

#include "cli/command.h"

/* Of GNU parallel's ::: and {%}, which are plain text here. */
void warn_of_parallel_syntax(const char *const *argv, bool is_batch);

void warn_of_missing_watches(const Arguments *arguments);

/* Of a new queue whose name is close to another's. Call it before the job is started. */
void warn_of_new_queue(const char *name);
