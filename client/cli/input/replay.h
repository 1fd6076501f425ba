/* Gives each attempt of a `run` the whole of its standard input, as Exec.fresh_stdin describes. */
#pragma once

#include <stdbool.h>

/* Whether one reader uses up what standard input has. */
bool replay_is_needed(void);

/*
 * Starts a process that ends with this one, and returns its socket for the daemon. If it fails, it
 * says why and sends this process TERM, with the command's input still open.
 */
int replay_start(void);
