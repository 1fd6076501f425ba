/* Giving the daemon a command: to keep, or to run in the foreground. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/checks/advice.h"
#include "cli/checks/calendar.h"
#include "cli/checks/program.h"
#include "cli/checks/sendmail.h"
#include "cli/die.h"
#include "cli/input/each.h"
#include "cli/input/input.h"
#include "cli/input/replay.h"
#include "cli/interruptions.h"
#include "cli/jobs.h"
#include "proto/placeholders.h"

#define PLACEHOLDER "{}"

enum {
    OPTION_EACH = OPTION_LONG_ONLY,
    OPTION_STDIN,
};

enum {
    SHELL_WORDS = 5, /* at most, before the operands */
};

static const Option options[] = {
    {"shell", 'c', "STRING", "Run STRING with /bin/sh; operands become $1, $2..."},
    {"each", OPTION_EACH, "FILE", "For add: one command for each line; - is standard input"},
    {"null", '0', NULL, "The inputs of --each end with NULs, and are exact"},
    {"stdin", OPTION_STDIN, NULL, "Give it this standard input, in place of /dev/null"},
    LIBRARY_OPTIONS,
    DRY_RUN_OPTIONS,
    {0},
};

/* What the arguments ask for. */
typedef struct Request {
    phase_id job;
    const char **argv;
    const char *script, *each_path, *output; /* each may be NULL */
    const phase_option *trigger;
    bool repeats, takes_stdin;
} Request;

static const char **make_argv(const Request *request, const Arguments *arguments) {
    const char *shell[SHELL_WORDS] = {"/bin/sh", "-c", request->script, "sh", PLACEHOLDER};
    size_t count, before = 0;
    char **words = arguments_rest(arguments, &count);

    if (request->script)
        before = request->each_path ? SHELL_WORDS : SHELL_WORDS - 1;
    const char **argv = must(calloc(before + count + 1, sizeof(*argv)));
    memcpy(mempcpy(argv, shell, before * sizeof(*argv)), words, count * sizeof(*argv));
    return argv;
}

static void check_each(const Request *request, const Arguments *arguments) {
    const char *name = arguments_value(arguments, "name");
    const char *placeholder =
        request->script ? placeholders_first_of_text(bytes_of_string(request->script)) : NULL;

    if (placeholder && strcmp(placeholder, PLACEHOLDER) == 0)
        arguments_refuse(arguments, "{} in -c would run each line as shell code; write \"$1\"");
    if (placeholder)
        arguments_refuse(
            arguments,
            "%s in -c would run each line as shell code; write \"$2\", and put %s after the string",
            placeholder, placeholder);
    if (request->repeats)
        arguments_refuse(arguments, "the commands of --each cannot repeat with --%s",
                         request->trigger->name);
    if (request->takes_stdin || arguments_given(arguments, "replace"))
        arguments_refuse(arguments, "the commands of --each cannot share one %s",
                         request->takes_stdin ? "--stdin" : "--replace");
    if (name && !placeholders_found(bytes_of_string(name), false))
        arguments_refuse(arguments,
                         "the commands of --each cannot share one --name; put {} or {#} in it");
}

/* Starts the job, which is sent once the loop runs. */
static Request start_command(Arguments *arguments, bool detached, phase_callback *then,
                             void *context) {
    Calendar calendar;
    size_t count;

    arguments_read(arguments);
    const Given *script = arguments_given_once(arguments, "shell");
    arguments_given_once(arguments, "each");
    Request request = {
        .script = script ? script->text : NULL,
        .each_path = arguments_value(arguments, "each"),
        .output = arguments_value(arguments, "output"),
        .trigger = arguments_trigger(arguments),
        .takes_stdin = arguments_given(arguments, "stdin"),
    };
    request.repeats = request.trigger && request.trigger->flags & PHASE_OPTION_REPEATS;
    calendar_resolve(&calendar, arguments);
    request.argv = make_argv(&request, arguments);
    request.job = phase_exec(jobs_handle(), request.argv, then, context);
    if (detached)
        phase_set_detached(jobs_handle(), request.job);
    arguments_apply(arguments, request.job);

    if (request.each_path)
        check_each(&request, arguments);
    else if (arguments_given(arguments, "null"))
        arguments_refuse(arguments, "-0 needs --each");
    calendar_exit_if_dry(&calendar, arguments);
    arguments_command(arguments, script != NULL, &count);
    return request;
}

/* ---- add ---- */

static void read_inputs(const Request *request, bool nul_separated) {
    Each each = each_read(request->each_path, nul_separated);
    size_t largest = each.longest_size;

    for (const char **word = request->argv; *word && each.count > 0; word++)
        largest = MAX(largest, placeholders_most(bytes_of_string(*word), false, each.longest_size));
    if (largest >= LIMIT_ARGUMENT)
        each_refuse_longest(&each, "Linux needs an argument to be below the limit of 128 KiB");
    phase_set_inputs(jobs_handle(), request->job, each.inputs, each.count);
    each_free(&each);
}

/* This only warns, since an earlier job may make the directory. */
static void warn_of_output(const Request *request) {
    const char *slash = request->output ? strrchr(request->output, '/') : NULL;
    char directory[PATH_MAX];

    if (!slash)
        return;
    ProtobufCBinaryData start = bytes_of(request->output, (size_t)(slash + 1 - request->output));
    if (request->each_path && placeholders_found(start, false))
        return;
    snprintf(directory, sizeof(directory), "%.*s", BYTES_ARGS(start));
    if (access(directory, X_OK) < 0)
        complain("warning: cannot enter %s, the directory of --output: %s", directory,
                 strerror(errno));
}

static void warn_of_mail(const Arguments *arguments) {
    if (arguments_given(arguments, "mail") && !sendmail_exists())
        complain("warning: there is no sendmail on PATH or in /usr/sbin, so no mail can be sent");
}

static int run_add(Arguments *arguments) {
    Request request = start_command(arguments, true, event_print_ids, NULL);
    char warning[PROGRAM_WARNING] = "";
    AUTO_BUFFER Buffer input = {0};

    if (request.each_path)
        read_inputs(&request, arguments_given(arguments, "null"));
    if (request.takes_stdin) {
        input_must_read(STDIN_FILENO, "standard input", LIMIT_STDIN, &input);
        phase_set_stdin(jobs_handle(), request.job, buffer_data(&input), buffer_size(&input));
    }
    jobs_require(request.job);

    /* PATH is searched while the daemon syncs. */
    jobs_dispatch();
    if (!request.each_path || !strchr(request.argv[0], '{'))
        program_check(request.argv[0], warning);
    jobs_run();
    must_flush();

    if (*warning)
        complain("%s", warning);
    warn_of_output(&request);
    warn_of_mail(arguments);
    if (request.repeats || arguments_given(arguments, "restart") ||
        arguments_given(arguments, "in") || arguments_given(arguments, "at"))
        advise_on_schedules(phase_managed_by(jobs_handle()));
    free(request.argv);
    return EXIT_SUCCESS;
}

COMMAND(add, GROUP_RUN) = {
    .name = "add",
    .summary = "Store a command, to run in the background",
    .usage = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .help =
        "Stores COMMAND, and prints its id once it is on disk. It runs when its queue has\n"
        "room, with this directory, environment and umask, and with no shell unless -c\n"
        "asks for one. With a trigger it waits for that, and needs no queue; --every, --cron,\n"
        "--watch and --on make a schedule, which runs it each time until it is cancelled.\n\n"
        "A line of --each takes the place of {}, or is appended; with -c it is $1. {.} is the\n"
        "line without its extension, {/} its last part, {//} its directory, {/.} its last part\n"
        "without the extension, and {#} its number:\n\n"
        "  ls *.wav | phasectl add --each - -- flac --best {}\n"
        "  phasectl wait --queue default",
    .options = options,
    .run = run_add,
    .takes = PHASE_FOR_EXEC,
    .takes_argv = true,
};

/* ---- run ---- */

/* A terminal stays with the shell unless it is asked for, since the command is in no job of it. */
static bool passes_stdin(const Request *request) {
    bool was_closed = fcntl(STDIN_FILENO, F_GETFL) & O_PATH;
    return request->takes_stdin || (!was_closed && !isatty(STDIN_FILENO));
}

/* The command gets these very descriptors, so its output is neither copied nor capped. */
static void attach_streams(const Request *request, const Arguments *arguments) {
    const char *retry = arguments_value(arguments, "retry");
    bool replays = retry && strtol(retry, NULL, 10) > 0 && !request->repeats && replay_is_needed();
    int fds[] = {passes_stdin(request) ? STDIN_FILENO : -1, STDOUT_FILENO, STDERR_FILENO};

    if (replays)
        fds[STDIN_FILENO] = replay_start();
    if (request->output)
        fds[STDOUT_FILENO] = fds[STDERR_FILENO] = -1;
    int r = phase_set_streams(jobs_handle(), request->job, fds, replays);
    if (r < 0)
        die("cannot pass on the standard streams: %s", strerror(-r));
}

static void take_warning(phase_t *phase, const phase_event *event, void *context) {
    event_show_warning(event);
    if (!event->last)
        complain("%.*s", (int)event->size, event->data);
}

static void take_end(phase_t *phase, const phase_event *event, void *context) {
    int *status = context;

    event_show_warning(event);
    if (event->status == PHASE_ERROR && !event->job)
        die("%s", event->message);
    if (event->status != PHASE_ERROR || event->exit_code <= 0) {
        *status = event_outcome(event);
        return;
    }
    if (event->error != ECHILD) /* else it ran, and has spoken for itself */
        complain("%s", event->message);
    *status = event->exit_code;
}

static int run_attached(Arguments *arguments) {
    char warning[PROGRAM_WARNING] = "";
    struct signalfd_siginfo signal;
    int status = EXIT_FAILURE;
    bool cancelled = false;

    Request request = start_command(arguments, false, take_warning, &status);
    if (request.each_path)
        arguments_refuse(arguments, "run takes one command; use 'add --each', and then 'wait'");
    if (request.trigger)
        program_check(request.argv[0], warning);
    else
        program_check_for_shell(request.argv[0], warning);
    if (*warning)
        complain("%s", warning);
    free(request.argv);
    attach_streams(&request, arguments);
    phase_finally(jobs_handle(), request.job, take_end);

    /* The first signal only cancels, so that the command's last words show. */
    AUTO_CLOSE int signals = interruptions_catch(0);
    while (jobs_dispatch()) {
        jobs_wait(signals, -1);
        if (read(signals, &signal, sizeof(signal)) < 0)
            continue;
        if (cancelled) {
            complain("cancelled; the command may take a moment to end");
            return EXIT_FAILURE;
        }
        cancelled = true;
        phase_cancel(jobs_handle(), request.job);
    }
    return status;
}

COMMAND(run, GROUP_RUN) = {
    .name = "run",
    .summary = "Run a command through a queue, in the foreground",
    .usage = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .help = "Like add, but COMMAND writes to this standard output and error, reads this standard\n"
            "input unless that is a terminal, and ends with phasectl. Ctrl-C cancels it and\n"
            "waits for its end; a second one does not wait.\n\n"
            "Exits with the command's status, with 124 after the timeout, and with 1 if it was\n"
            "cancelled, skipped or interrupted.",
    .options = options,
    .run = run_attached,
    .takes = PHASE_FOR_EXEC,
    .takes_argv = true,
};
