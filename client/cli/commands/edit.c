/* Changing a stored command or schedule in place. */
#include "cli/checks/calendar.h"
#include "cli/die.h"
#include "cli/input/input.h"
#include "cli/jobs.h"

enum {
    OPTION_STDIN = OPTION_LONG_ONLY,
    OPTION_UNSET,
};

static const Option options[] = {
    {"shell", 'c', "STRING", "Run STRING with /bin/sh; operands become $1, $2..."},
    {"stdin", OPTION_STDIN, NULL, "Pass standard input on to the command"},
    {"unset", OPTION_UNSET, "OPTION", "Take away an option, or env=NAME; may be repeated"},
    LIBRARY_OPTIONS,
    {0},
};

/* Reads options up to the next operand, and counts them. */
static size_t read_options(Arguments *arguments, Buffer *unset) {
    size_t count = 0;

    for (int key; (key = arguments_option(arguments)); count++) {
        const char *name = key == OPTION_UNSET ? arguments_text(arguments, "--unset") : NULL;
        if (name && buffer_append(unset, &name, sizeof(name)) < 0)
            must(NULL);
    }
    return count;
}

/* NULL if the job keeps its command. */
static const char **make_argv(Arguments *arguments) {
    const Given *script = arguments_given_once(arguments, "shell");
    const char *shell[] = {"/bin/sh", "-c", script ? script->text : NULL, "sh"};
    size_t count, before = script ? ARRAY_SIZE(shell) : 0;

    arguments_rest(arguments, &count);
    if (!script && count == 0)
        return NULL;
    char **words = arguments_command(arguments, script != NULL, &count);
    const char **argv = must(calloc(before + count + 1, sizeof(*argv)));
    memcpy(mempcpy(argv, shell, before * sizeof(*argv)), words, count * sizeof(*argv));
    return argv;
}

/* Else a mistyped `edit JOB pause` would make that word the job's command. */
static void require_dashes(Arguments *arguments) {
    size_t count;
    char **words = arguments_rest(arguments, &count);

    if (count > 0 && strcmp(words[-1], "--") != 0)
        arguments_refuse(arguments, "unexpected argument \"%.60s\"; a new command goes after --",
                         words[0]);
}

static int run_edit(Arguments *arguments) {
    AUTO_BUFFER Buffer unset = {0}, input = {0};
    Calendar calendar;

    size_t given = read_options(arguments, &unset);
    const char *stored = arguments_before_command(arguments, "a job");
    given += read_options(arguments, &unset);
    require_dashes(arguments);
    const char **argv = make_argv(arguments);
    if (given == 0 && !argv)
        arguments_refuse(arguments, "edit needs an option, or a new command after --");
    if (arguments_given(arguments, "at"))
        calendar_resolve(&calendar, arguments);

    phase_id job = phase_edit(jobs_handle(), stored, argv, NULL, NULL);
    free(argv);
    for (size_t i = 0; i < buffer_size(&unset) / sizeof(char *); i++)
        phase_set_option(jobs_handle(), job, "unset", ((char **)buffer_data(&unset))[i]);
    arguments_apply(arguments, job);
    if (arguments_given(arguments, "stdin")) {
        input_must_read(STDIN_FILENO, "standard input", LIMIT_STDIN, &input);
        phase_set_stdin(jobs_handle(), job, buffer_data(&input), buffer_size(&input));
    }
    jobs_require(job);
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(edit, GROUP_STEER) = {
    .name = "edit",
    .summary = "Change a job's options or its command",
    .usage = "JOB [OPTION...] [-- COMMAND [ARGUMENT...]]",
    .help = "Changes a command or a schedule in place. It keeps its id, its history, its\n"
            "running attempt and all that is not named here. A trigger replaces the old\n"
            "one; --after, --env and --ignore add to what is there. For a job that has\n"
            "ended, retry then runs the new form.\n\n"
            "  phasectl edit backup --cron '0 4 * * *' --unset timeout\n"
            "  phasectl edit 17 -- make -j4 && phasectl retry 17",
    .options = options,
    .run = run_edit,
    .takes = PHASE_FOR_EXEC,
    .takes_argv = true,
};
