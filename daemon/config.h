/* The daemon's options. Its limits are in proto/limits.h. */
#pragma once

#include <stdbool.h>

typedef struct Config {
    bool background;
} Config;

/* Exits after --help, --version or bad usage. */
Config config_parse(int argc, char **argv);
