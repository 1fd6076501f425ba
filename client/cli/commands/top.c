#include <errno.h>
#include <limits.h>
#include <string.h>

#include "cli/command.h"
#include "cli/die.h"
#include "proto/daemon_path.h"

static int run_top(Arguments *arguments) {
    char path[PATH_MAX];

    arguments_read(arguments);
    arguments_end(arguments);
    const char *program = program_path("phasectl-top", path);
    execlp(program, program, NULL);
    die("cannot run %s: %s", program, strerror(errno));
}

COMMAND(top, GROUP_LOOK) = {
    .name = "top",
    .summary = "Watch and steer everything on a full screen",
    .usage = "",
    .help = "Shows the queues, the jobs that run or wait, the schedules, the last day's failures\n"
            "and the selected job's log, as they change. Keys filter, cancel, retry, pause and\n"
            "start: ? lists them, and q quits.",
    .run = run_top,
};
