/* Telling a pattern that was given for a path, which a watch would await for ever. */
#pragma once

#include <stddef.h>

/*
 * The cause for refusing the last `spelled` bytes of `path`, or NULL. A file may have any name, so
 * this looks whether one does, and may block.
 */
const char *wildcard_check_path(const char *path, size_t spelled);
