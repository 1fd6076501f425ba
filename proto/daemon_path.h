#pragma once

#include <limits.h>

#define DAEMON "phased"

/* The daemon beside this program, unless someone else has put it there; else a name for PATH. */
const char *daemon_path(char path[static PATH_MAX]);
