#pragma once

#include "cli/input/inputs.h"

/* Prints the command for each input, as a shell would read it. */
void dry_run_print(const char *const argv[], const Inputs *inputs);
