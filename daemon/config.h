/* The daemon's options. Its limits are in proto/limits.h. */
#pragma once

#include "common/fault.h"
#include "engine/engine.h"

typedef struct Config {
    bool background;
    const char *unit_to_stop; /* NULL for a daemon */
    Retention retention;
} Config;

/* Exits after --help or --version. */
int config_parse(int argc, char **argv, Config *config, Fault *fault);
