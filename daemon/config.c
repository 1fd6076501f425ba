#include "config.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_USAGE = 125
};

static const char help[] =
    "Usage: phased [--background]\n"
    "\n"
    "Runs one user's event loop. phasectl and libphase start it when they need it.\n"
    "\n"
    "  --background  Detach, and return once a daemon answers for the state folder\n"
    "  --help        Show this text\n"
    "  --version     Show the version\n"
    "\n"
    "Environment:\n"
    "  PHASE_STATE_DIR  The state folder (default: ~/.local/state/phased)\n"
    "  PHASE_SOCKET     Listen here, besides the socket in the state folder\n";

Config config_parse(int argc, char **argv) {
    static const struct option options[] = {
        {"background", no_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    Config config = {0};

    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'b':
            config.background = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'V':
            puts("phased " PHASE_VERSION);
            exit(EXIT_SUCCESS);
        default:
            errx(EXIT_USAGE, "see phased --help");
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "no argument is expected: see phased --help");
    return config;
}
