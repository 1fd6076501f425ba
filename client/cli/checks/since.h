/* The value of --since. */
#pragma once

#include "cli/command.h"

/* That long ago, or the last time that the calendar read so. It refuses a time still to come. */
uint64_t since_resolve(const Arguments *arguments, const char *text);
