#include "config.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/duration.h"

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
    "Environment:\n" /* with LIMIT_KEPT_AGE and LIMIT_KEPT_SIZE */
    "  PHASE_STATE_DIR  The state folder (default: ~/.local/state/phased)\n"
    "  PHASE_SOCKET     Listen here, besides the socket in the state folder\n"
    "  PHASE_KEEP_FOR   How long to keep ended jobs and their logs (default: 30 days)\n"
    "  PHASE_KEEP_MIB   How much room they may take together (default: 2048 MiB)\n";

static Retention read_retention(void) {
    Retention retention = {LIMIT_KEPT_AGE, LIMIT_KEPT_SIZE};
    const char *age = getenv("PHASE_KEEP_FOR"), *size = getenv("PHASE_KEEP_MIB");
    Fault fault;

    if (age && *age && duration_parse(age, &retention.age, &fault) < 0)
        errx(EXIT_USAGE, "PHASE_KEEP_FOR: %s", fault.message);
    if (size && *size) {
        char *end;
        unsigned long long mebibytes = strtoull(size, &end, 10);
        if (*end || mebibytes > UINT32_MAX)
            errx(EXIT_USAGE, "PHASE_KEEP_MIB must be a whole number of MiB, such as 2048");
        retention.size = mebibytes * MIB;
    }
    return retention;
}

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
    config.retention = read_retention();
    return config;
}
