/* Copying the state folder of a daemon that runs. */
#include "cli/command.h"
#include "cli/jobs.h"

static int run_backup(Arguments *arguments) {
    arguments_read(arguments);
    const char *folder = arguments_operand(arguments, "a folder");
    arguments_end(arguments);

    jobs_require(phase_backup(jobs_handle(), folder, NULL, NULL));
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(backup, GROUP_DAEMON) = {
    .name = "backup",
    .summary = "Copy all jobs and logs to a folder",
    .usage = "DIR",
    .help = "Copies the store and the logs, as they are at one moment, while jobs go on. DIR must\n"
            "be new or empty. It serves as a state folder: set PHASE_STATE_DIR to it.",
    .run = run_backup,
};
