/*
 * A command's output on disk, as the keeper writes it and clients read it: a folder for each job,
 * under `logs` in the state folder, made when the first byte comes.
 */
#pragma once

#include <stdint.h>

/* Removes the logs of all of a job's attempts. */
void log_remove(const char *state_folder, uint64_t job);
