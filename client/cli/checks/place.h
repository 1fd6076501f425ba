/* Where a command will run, as its --chdir, --env and --clean-env have it. */
#pragma once

#include <limits.h>

#include "cli/command.h"

typedef struct Place {
    char *directory;  /* from malloc(3), or NULL for this one */
    const char *path; /* its PATH, or NULL */
} Place;

Place place_of(const Arguments *arguments);

/* The name by which a file there is known here. It may be in `storage`. */
const char *place_file(const Place *place, const char *name, char storage[static PATH_MAX]);
