/* A pipe of its own for each attempt, as Exec.fresh_stdin describes. */
#pragma once

/* Sends the writing end over `socket`. Returns the reading end, or a negative errno value. */
int fresh_stdin_open(int socket);
