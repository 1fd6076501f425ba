/* The patterns for what a watch leaves out. They read much as the lines of a .gitignore do. */
#pragma once

#include "proto/frame.h"

/* NULL, or what is wrong with them. */
const char *ignore_check(const Pb__Watch *watch);

/* `below` is an entry's path from the watched directory. */
bool ignore_matches(const Pb__Watch *watch, const char *below);
