/* Giving the daemon a command: to keep, or to run in the foreground. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/batch/dry_run.h"
#include "cli/batch/foreground.h"
#include "cli/checks/advice.h"
#include "cli/checks/calendar.h"
#include "cli/checks/program.h"
#include "cli/checks/slips.h"
#include "cli/die.h"
#include "cli/input/input.h"
#include "cli/input/inputs.h"
#include "cli/input/replay.h"
#include "cli/interruptions.h"
#include "cli/jobs.h"
#include "cli/output/text.h"
#include "proto/placeholders.h"

#define PLACEHOLDER "{}"

/* Each run clears the screen itself, since that must come before its first output. */
#define CLEARING_SCRIPT "printf '\\033[H\\033[2J\\033[3J'; exec \"$@\""

enum {
    OPTION_STDIN = OPTION_LONG_ONLY,
    OPTION_CLEAR,
};

enum {
    SHELL_WORDS = 4, /* before the operands */
};

// clang-format off
#define COMMAND_OPTIONS \
    {"shell", 'c', "STRING", "Run STRING with /bin/sh; operands become $1, $2..."}, \
    INPUTS_OPTIONS, \
    {"stdin", OPTION_STDIN, NULL, "Pass standard input on to the command"}, \
    LIBRARY_OPTIONS, \
    DRY_RUN_OPTIONS("Only print the next five times, or --each's commands")
// clang-format on

static const Option add_options[] = {COMMAND_OPTIONS, {0}};

static const Option run_options[] = {
    {"keep-order", 'k', NULL, "With --each: print outputs in the inputs' order"},
    {"clear", OPTION_CLEAR, NULL, "Clear the terminal before each run"},
    COMMAND_OPTIONS,
    {0},
};

/* What the arguments ask for. */
typedef struct Request {
    phase_id job;
    const char **argv;
    const char *program;
    const char *script, *output; /* each may be NULL */
    const phase_option *trigger;
    Place place;
    Inputs inputs;
    bool is_batch, repeats, takes_stdin;
} Request;

static void request_free(Request *request) {
    free(request->argv);
    free(request->place.directory);
    inputs_free(&request->inputs);
}

static const char **put_shell(const char **next, const char *script) {
    const char *words[SHELL_WORDS] = {"/bin/sh", "-c", script, "sh"};
    return mempcpy(next, words, sizeof(words));
}

static void make_argv(Request *request, const Arguments *arguments) {
    bool clears = arguments_given(arguments, "clear") && !arguments_given(arguments, "output") &&
                  text_can_draw(STDOUT_FILENO);
    bool is_per_file = arguments_given(arguments, "per-file");
    size_t count;
    char **words = arguments_rest(arguments, &count);

    request->argv = must(calloc(2 * SHELL_WORDS + 1 + count + 1, sizeof(*request->argv)));
    const char **next = request->argv;
    if (clears)
        next = put_shell(next, CLEARING_SCRIPT);
    const char **command = next;
    if (request->script)
        next = put_shell(next, request->script);
    if (request->script && (request->is_batch || (is_per_file && count > 0)))
        *next++ = PLACEHOLDER;
    memcpy(next, words, count * sizeof(*next));
    request->program = *command;
}

static void check_batch(const Request *request, const Arguments *arguments) {
    if (request->repeats)
        arguments_refuse(arguments, "the commands of --each cannot repeat with --%s",
                         request->trigger->name);
    if (request->takes_stdin || arguments_given(arguments, "replace"))
        arguments_refuse(arguments, "the commands of --each cannot share one %s",
                         request->takes_stdin ? "--stdin" : "--replace");
    if (arguments_given(arguments, "jobs") && arguments_given(arguments, "queue"))
        arguments_refuse(arguments, "-j takes the place of a queue; give it or --queue, not both");
}

static void check_single(const Arguments *arguments) {
    static const char *const of_batches[] = {"jobs", "halt", "keep-order"};

    for (size_t i = 0; i < ARRAY_SIZE(of_batches); i++)
        if (arguments_given(arguments, of_batches[i]))
            arguments_refuse(arguments, "--%s needs --each", of_batches[i]);
}

static Request read_request(Arguments *arguments) {
    const Given *script = arguments_given_once(arguments, "shell");
    Request request = {
        .script = script ? script->text : NULL,
        .trigger = arguments_trigger(arguments),
        .place = place_of(arguments),
        .is_batch = arguments_given(arguments, "each"),
        .takes_stdin = arguments_given(arguments, "stdin"),
    };
    size_t count;

    request.repeats = request.trigger && request.trigger->flags & PHASE_OPTION_REPEATS;
    if (arguments_given(arguments, "clear") && !request.repeats)
        arguments_refuse(arguments, "--clear needs --every, --cron, --watch or --on");
    if (request.is_batch) {
        check_batch(&request, arguments);
        arguments_command(arguments, script != NULL, &count); /* before it waits for a list */
    } else {
        check_single(arguments);
    }
    make_argv(&request, arguments);
    warn_of_parallel_syntax(request.argv, request.is_batch);
    request.inputs = inputs_read(arguments, request.argv, request.script);
    request.output = arguments_value(arguments, "output");
    return request;
}

/* Starts the job, which is sent once the loop runs. */
static Request start_command(Arguments *arguments, bool detached, phase_callback *then,
                             void *context) {
    bool is_dry = arguments_given(arguments, "dry-run");
    const Given *queue = arguments_given(arguments, "queue");
    Request request = read_request(arguments);
    Calendar calendar;
    size_t count;

    calendar_resolve(&calendar, arguments);
    if (queue && *queue->text)
        warn_of_new_queue(queue->text);
    request.job = phase_exec(jobs_handle(), request.argv, then, context);
    if (detached)
        phase_set_detached(jobs_handle(), request.job);
    arguments_apply(arguments, request.job);

    if (!request.is_batch) {
        calendar_exit_if_dry(&calendar, arguments);
        arguments_command(arguments, request.script != NULL, &count);
    } else if (is_dry || (request.inputs.count == 0 && !detached)) {
        dry_run_print(request.argv, &request.inputs);
        request_free(&request);
        exit(EXIT_SUCCESS);
    } else {
        phase_set_inputs(jobs_handle(), request.job, request.inputs.items, request.inputs.count);
    }
    return request;
}

/* ---- add ---- */

static bool varies(const Request *request, ProtobufCBinaryData word) {
    return request->is_batch &&
           placeholders_used(word, (Input){.columns = request->inputs.columns});
}

/* This only warns, since an earlier job may mend it. A missing directory is made at the start. */
static void warn_of_output(const Request *request) {
    const char *slash = request->output ? strrchr(request->output, '/') : NULL;
    char directory[PATH_MAX], storage[PATH_MAX];

    if (!slash)
        return;
    ProtobufCBinaryData start = bytes_of(request->output, (size_t)(slash + 1 - request->output));
    if (varies(request, start))
        return;
    snprintf(directory, sizeof(directory), "%.*s", BYTES_ARGS(start));
    if (access(place_file(&request->place, directory, storage), X_OK) < 0 && errno != ENOENT)
        complain("warning: cannot enter %s, the directory of --output: %s", directory,
                 strerror(errno));
}

static void warn_of_mail(const Request *request, const Arguments *arguments) {
    if (arguments_given(arguments, "mail") && !sendmail_exists(&request->place))
        complain("warning: " NO_SENDMAIL);
}

static int run_add(Arguments *arguments) {
    arguments_read(arguments);
    Request request = start_command(arguments, true, event_print_ids, NULL);
    char warning[PROGRAM_WARNING];
    AUTO_BUFFER Buffer input = {0};

    *warning = '\0'; /* an initializer would fault in all its pages */
    if (request.takes_stdin) {
        input_must_read(STDIN_FILENO, "standard input", LIMIT_STDIN, &input);
        phase_set_stdin(jobs_handle(), request.job, buffer_data(&input), buffer_size(&input));
    }
    jobs_require(request.job);

    /* PATH is searched while the daemon syncs. */
    jobs_dispatch();
    if (!varies(&request, bytes_of_string(request.argv[0])))
        program_check(&request.place, request.program, warning);
    jobs_run();
    must_flush();

    if (*warning)
        complain("%s", warning);
    warn_of_missing_watches(arguments);
    warn_of_output(&request);
    warn_of_mail(&request, arguments);
    if (request.repeats || arguments_given(arguments, "restart") ||
        arguments_given(arguments, "in") || arguments_given(arguments, "at"))
        advise_on_schedules(phase_managed_by(jobs_handle()));
    request_free(&request);
    return EXIT_SUCCESS;
}

COMMAND(add, GROUP_RUN) = {
    .name = "add",
    .summary = "Store a command, to run in the background",
    .usage = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .help = "Stores COMMAND, and prints its id once it is on disk. It runs when its queue has\n"
            "room, with this directory, environment and umask, and with no shell unless -c\n"
            "asks for one. With a trigger it waits for that, and needs no queue; --every,\n"
            "--cron, --watch and --on make a schedule, which runs it each time until it is\n"
            "cancelled.\n\n"
            "A line of --each takes the place of {}, or is appended; with -c it is $1. {.} is\n"
            "the line without its extension, {/} its last part, {//} its directory, {/.} its\n"
            "last part without the extension, and {#} its number. Several --each give every\n"
            "combination, as {1} and {2}:\n\n"
            "  ls *.wav | phasectl add --each - -- flac --best {}\n"
            "  phasectl wait --queue default",
    .options = add_options,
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

static int run_batch(Arguments *arguments) {
    Request request = start_command(arguments, false, foreground_take, NULL);
    char warning[PROGRAM_WARNING] = "";

    program_check_for_shell(&request.place, request.program, warning);
    if (*warning)
        complain("%s", warning);
    request_free(&request);
    return foreground_follow(request.job, arguments_given(arguments, "keep-order"));
}

static int run_single(Arguments *arguments) {
    char warning[PROGRAM_WARNING] = "";
    struct signalfd_siginfo signal;
    int status = EXIT_FAILURE;
    bool cancelled = false;

    Request request = start_command(arguments, false, take_warning, &status);
    if (request.trigger)
        program_check(&request.place, request.program, warning);
    else
        program_check_for_shell(&request.place, request.program, warning);
    if (*warning)
        complain("%s", warning);
    warn_of_missing_watches(arguments);
    attach_streams(&request, arguments);
    request_free(&request);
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

static int run_attached(Arguments *arguments) {
    arguments_read(arguments);
    return arguments_given(arguments, "each") ? run_batch(arguments) : run_single(arguments);
}

COMMAND(run, GROUP_RUN) = {
    .name = "run",
    .summary = "Run a command through a queue, in the foreground",
    .usage = "[OPTION...] [--] COMMAND [ARGUMENT...]",
    .help = "Like add, but COMMAND writes to this standard output and error, reads this\n"
            "standard input unless that is a terminal, and ends with phasectl. Ctrl-C cancels\n"
            "it and waits for its end; a second one does not wait.\n\n"
            "Exits with the command's status, with 124 after the timeout, and with 1 if it\n"
            "was cancelled, skipped or interrupted.\n\n"
            "With --each, each command's output comes whole once it has ended, and the exit\n"
            "status is 1 unless all ended ok:\n\n"
            "  ls *.log | phasectl run --each - -j 4 --keep-order -- grep -c ERROR",
    .options = run_options,
    .run = run_attached,
    .takes = PHASE_FOR_EXEC,
    .takes_argv = true,
};
