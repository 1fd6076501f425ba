#pragma once

#include <limits.h>

#define DAEMON "phased"

/* The program beside this one, unless someone else has put it there; else a name for PATH. */
const char *program_path(const char *name, char path[static PATH_MAX]);
const char *daemon_path(char path[static PATH_MAX]);
