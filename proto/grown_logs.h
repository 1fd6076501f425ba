/*
 * Which logs have grown since their attempts ended: an empty file `grown/JOB` in the state folder
 * for each. The keeper or a logger makes it, and it waits there for a daemon.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

void grown_logs_add(const char *state_folder, uint64_t job);
void grown_logs_remove(const char *state_folder, uint64_t job);

/* Returns how many it has put in `jobs`. */
size_t grown_logs_list(const char *state_folder, uint64_t *jobs, size_t most);
