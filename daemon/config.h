/* The daemon's options. Its limits are in proto/limits.h. */
#pragma once

#include "registry/expiry.h"

typedef struct Config {
    bool background;
    Retention retention;
} Config;

/* Exits after --help, --version or bad usage. */
Config config_parse(int argc, char **argv);
