/* Running a command for each message of a queue. */
#include <string.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/work/worker.h"
#include "proto/limits.h"

enum {
    OPTION_DRAIN = OPTION_LONG_ONLY,
    OPTION_LEASE,
};

static void read_options(WorkerOptions *options, char **script, Arguments *arguments) {
    for (int key; (key = arguments_option(arguments));) {
        if (key == 'c' && *script)
            arguments_refuse(arguments, "-c is given twice");
        else if (key == 'c')
            *script = optarg;
        else if (key == 'j')
            options->slots = arguments_number(arguments, "-j", LIMIT_QUEUE_SLOTS);
        else if (key == OPTION_DRAIN)
            options->drain = true;
        else if ((options->lease = arguments_duration(arguments, "--lease")) < LIMIT_SHORTEST_LEASE)
            arguments_refuse(arguments, "--lease is at least 10ms");
    }
}

static char **read_argv(char *script, Arguments *arguments) {
    char *shell[] = {"/bin/sh", "-c", script, "sh"};
    size_t count, before = script ? ARRAY_SIZE(shell) : 0;
    char **words = arguments_command(arguments, script != NULL, &count);

    char **argv = must(calloc(before + count + 1, sizeof(*argv)));
    memcpy(mempcpy(argv, shell, before * sizeof(*argv)), words, count * sizeof(*argv));
    return argv;
}

static int run_work(Arguments *arguments) {
    WorkerOptions options = {.slots = 1};
    char *script = NULL;

    read_options(&options, &script, arguments);
    options.queue = arguments_before_command(arguments, "a queue");
    if (!*options.queue)
        arguments_refuse(arguments, "the queue's name is empty");
    read_options(&options, &script, arguments);
    options.argv = read_argv(script, arguments);

    int status = worker_run(&options);
    free(options.argv);
    return status;
}

COMMAND(work, GROUP_QUEUES) = {
    .name = "work",
    .summary = "Run a command for each message of a queue",
    .usage = "QUEUE [OPTION...] [--] COMMAND [ARGUMENT...]",
    .help = /* with LIMIT_RESULT */
    "Gives each message to COMMAND on standard input. Exit status 0 completes the message,\n"
    "and any other fails an attempt. COMMAND's output passes through, and the first 1 MiB\n"
    "of its standard output are also the message's result.\n\n"
    "COMMAND may write these lines to the file $PHASE_REPORT: \"progress 40%\", and for a\n"
    "failure \"reason TEXT\", \"retry-after DURATION\" or \"no-retry\".\n\n"
    "Ctrl-C or TERM finishes the messages in hand; a second one stops at once.\n\n"
    "  ls *.wav | phasectl put songs --each -\n"
    "  phasectl work songs -j 4 --drain -c 'flac --best \"$(cat)\"'",
    .options =
        (const Option[]){
            {"shell", 'c', "STRING", "Run STRING with /bin/sh; operands become $1, $2..."},
            {"jobs", 'j', "N", "Work on N messages at once; 1 by default"},
            {"drain", OPTION_DRAIN, NULL, "Return when the queue has nothing left"},
            {"lease", OPTION_LEASE, "DURATION",
             "Others get its messages if it hangs that long; 30s by default"},
            {0},
        },
    .run = run_work,
    .takes_argv = true,
};
