/* Globs for paths, as git reads them: a shell's, in which a name of two stars spans directories. */
#pragma once

#include <stdbool.h>

bool glob_match(const char *glob, const char *path);

/* Whether each bracket is closed. git matches nothing with a glob that is not. */
bool glob_is_complete(const char *glob);
