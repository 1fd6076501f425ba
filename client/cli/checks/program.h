/* Whether a command's program can be run, as far as its caller can tell beforehand. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "cli/checks/place.h"

/* Gives its file. Returns 0, or the negative errno value that says why it cannot be executed. */
int program_find(const char *name, char path[static PATH_MAX]);

/* Whether there is an executable file of that name, here or on PATH as execvp() looks for it. */
bool program_exists(const char *name);

/* Whether the mail hook of a job that runs there would find one. */
bool sendmail_exists(const Place *place);

#define NO_SENDMAIL "there is no sendmail on the job's PATH or in /usr/sbin, so no mail can be sent"

#define PROGRAM_WARNING (2 * PATH_MAX + 100)

/* Writes a warning that says why it would not start, if it would not. */
void program_check(const Place *place, const char *name, char warning[static PROGRAM_WARNING]);

/* The same, but only for a line of shell that was taken for a program's name. */
void program_check_for_shell(const Place *place, const char *name,
                             char warning[static PROGRAM_WARNING]);
