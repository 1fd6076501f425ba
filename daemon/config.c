#include "config.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/duration.h"
#include "proto/limits.h"

static const char help[] =
    "Usage: phased [--background]\n"
    "\n"
    "Runs one user's event loop. phasectl and libphase start it when they need it.\n"
    "\n"
    "  --background          Detach, and return once a daemon answers for the state folder\n"
    "  --stop-commands UNIT  End that service's commands; its units do so at a reboot\n"
    "  --help                Show this text\n"
    "  --version             Show the version\n"
    "\n"
    "Environment:\n" /* with LIMIT_KEPT_AGE and LIMIT_KEPT_SIZE */
    "  PHASE_STATE_DIR  The state folder (default: ~/.local/state/phased)\n"
    "  PHASE_SOCKET     Listen here, besides the socket in the state folder\n"
    "  PHASE_KEEP_FOR   How long to keep ended jobs and their logs (default: 30 days)\n"
    "  PHASE_KEEP_MIB   How much room they may take together (default: 2048 MiB)\n";

static int read_retention(Retention *retention, Fault *fault) {
    const char *age = getenv("PHASE_KEEP_FOR"), *size = getenv("PHASE_KEEP_MIB");

    *retention = (Retention){LIMIT_KEPT_AGE, LIMIT_KEPT_SIZE};
    if (age && *age && duration_parse(age, &retention->age, fault) < 0)
        return fault_set(fault, EINVAL, "PHASE_KEEP_FOR: %s", fault->message);
    if (size && *size) {
        char *end;
        unsigned long long mebibytes = strtoull(size, &end, 10);
        if (*end || mebibytes > UINT32_MAX)
            return fault_set(fault, EINVAL,
                             "PHASE_KEEP_MIB must be a whole number of MiB, such as 2048");
        retention->size = mebibytes * MIB;
    }
    return 0;
}

int config_parse(int argc, char **argv, Config *config, Fault *fault) {
    static const struct option options[] = {
        {"background", no_argument, NULL, 'b'},
        {"stop-commands", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };

    *config = (Config){0};
    opterr = 0;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'b':
            config->background = true;
            break;
        case 's':
            config->unit_to_stop = optarg;
            return 0; /* a bad setting must not cost the commands their TERM */
        case 'h':
            fputs(help, stdout);
            exit(EXIT_SUCCESS);
        case 'V':
            puts("phased " PHASE_VERSION);
            exit(EXIT_SUCCESS);
        default:
            if (optopt && optopt != 's' && optopt != 'b')
                return fault_set(fault, EINVAL, "bad option -%c: see phased --help", optopt);
            return fault_set(fault, EINVAL, "bad option %s: see phased --help", argv[optind - 1]);
        }
    }
    if (optind < argc)
        return fault_set(fault, EINVAL, "no argument is expected: see phased --help");
    return read_retention(&config->retention, fault);
}
