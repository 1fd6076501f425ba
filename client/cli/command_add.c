/* Giving the daemon a command: to keep, or to run in the foreground. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "cli/advice.h"
#include "cli/calendar.h"
#include "cli/die.h"
#include "cli/each.h"
#include "cli/input.h"
#include "cli/interruptions.h"
#include "cli/policy.h"
#include "cli/program.h"
#include "cli/repeat.h"
#include "cli/replay.h"
#include "cli/session.h"
#include "proto/placeholders.h"

#define PLACEHOLDER "{}"

enum {
    OPTION_EACH = OPTION_LONG_ONLY,
    OPTION_STDIN,
    OPTION_OUTPUT,
};

enum {
    SHELL_WORDS = 5, /* at most, before the operands */
    RUN_ID = 1,      /* of `run`'s job on its connection */
};

typedef struct Order {
    Pb__Exec exec;
    Trigger trigger;
    Buffer trigger_frame;
    const char *script;    /* -c */
    const char *each_path; /* --each */
    bool nul_separated, takes_stdin;
} Order;

static void add_word(Pb__Exec *exec, const char *word) {
    exec->argv[exec->n_argv++] = bytes_of_string(word);
}

static void read_argv(Order *order, Arguments *arguments) {
    Pb__Exec *exec = &order->exec;
    size_t count;
    char **words = arguments_command(arguments, order->script != NULL, &count);

    exec->argv = must(calloc(SHELL_WORDS + count, sizeof(*exec->argv)));
    if (order->script) {
        add_word(exec, "/bin/sh");
        add_word(exec, "-c");
        add_word(exec, order->script);
        add_word(exec, "sh");
        if (order->each_path)
            add_word(exec, PLACEHOLDER);
    }
    for (size_t i = 0; i < count; i++)
        add_word(exec, words[i]);
}

static void check_each(const Order *order, const Arguments *arguments) {
    const char *placeholder =
        order->script ? placeholders_first_of_text(bytes_of_string(order->script)) : NULL;

    if (placeholder && strcmp(placeholder, PLACEHOLDER) == 0)
        arguments_refuse(arguments, "{} in -c would run each line as shell code; write \"$1\"");
    if (placeholder)
        arguments_refuse(
            arguments,
            "%s in -c would run each line as shell code; write \"$2\", and put %s after the string",
            placeholder, placeholder);
    if (order->trigger.repeats)
        arguments_refuse(arguments, "the commands of --each cannot repeat with %s",
                         order->trigger.option);
    if (order->takes_stdin || order->exec.replace)
        arguments_refuse(arguments, "the commands of --each cannot share one %s",
                         order->takes_stdin ? "--stdin" : "--replace");
    if (*order->exec.name && !placeholders_found(bytes_of_string(order->exec.name), false))
        arguments_refuse(arguments,
                         "the commands of --each cannot share one --name; put {} or {#} in it");
}

static void read_order(Order *order, Arguments *arguments) {
    *order = (Order){.exec = PB__EXEC__INIT};

    for (int key; (key = arguments_option(arguments));) {
        if ((key == 'c' && order->script) || (key == OPTION_EACH && order->each_path))
            arguments_refuse(arguments, "%s is given twice", key == 'c' ? "-c" : "--each");
        else if (key == 'c')
            order->script = optarg;
        else if (key == '0')
            order->nul_separated = true;
        else if (key == OPTION_EACH)
            order->each_path = arguments_text(arguments, "--each");
        else if (key == OPTION_STDIN)
            order->takes_stdin = true;
        else if (key == OPTION_OUTPUT)
            order->exec.output = bytes_of_string(arguments_text(arguments, "--output"));
        else if (!trigger_read_option(&order->trigger, arguments, key) &&
                 !repeat_read_option(&order->exec, arguments, key))
            policy_read_option(&order->exec, arguments, key);
    }
    policy_finish(&order->exec, arguments);
    trigger_finish(&order->trigger, arguments);
    repeat_finish(&order->exec, &order->trigger, &order->trigger_frame, arguments);
    if (order->each_path)
        check_each(order, arguments);
    else if (order->nul_separated)
        arguments_refuse(arguments, "-0 needs --each");
    calendar_exit_if_dry(&order->trigger);
    read_argv(order, arguments);
}

static void order_free(Order *order) {
    policy_free(&order->exec);
    buffer_free(&order->trigger_frame);
    free(order->exec.argv);
}

static const Option options[] = {
    {"shell", 'c', "STRING", "Run STRING with /bin/sh; operands become $1, $2..."},
    {"each", OPTION_EACH, "FILE", "For add: one command for each line; - is standard input"},
    {"null", '0', NULL, "The inputs of --each end with NULs, and are exact"},
    TRIGGER_OPTIONS,
    POLICY_OPTIONS,
    REPEAT_OPTIONS,
    {"stdin", OPTION_STDIN, NULL, "Give it this standard input, in place of /dev/null"},
    {"output", OPTION_OUTPUT, "FILE", "Append both of its streams to FILE"},
    {0},
};

static const char *program_of(const Order *order) {
    return (const char *)order->exec.argv[0].data;
}

/* ---- add ---- */

static void check_input_sizes(const Pb__Exec *exec, const Each *each) {
    size_t largest = each->longest_size;

    for (size_t i = 0; i < exec->n_argv; i++)
        largest = MAX(largest, placeholders_most(exec->argv[i], false, each->longest_size));
    if (largest >= LIMIT_ARGUMENT)
        each_refuse_longest(each, "Linux needs an argument to be below the limit of 128 KiB");
}

/* This only warns, since an earlier job may make the directory. */
static void warn_of_output(const Order *order) {
    const char *path = (const char *)order->exec.output.data;
    char directory[PATH_MAX];

    if (order->exec.output.len == 0)
        return;
    const char *slash = strrchr(path, '/');
    if (!slash)
        return;
    ProtobufCBinaryData start = bytes_of(path, (size_t)(slash + 1 - path));
    if (order->each_path && placeholders_found(start, false))
        return;
    snprintf(directory, sizeof(directory), "%.*s", BYTES_ARGS(start));
    if (access(directory, X_OK) < 0)
        complain("warning: cannot enter %s, the directory of --output: %s", directory,
                 strerror(errno));
}

static int run_add(Arguments *arguments) {
    Order order;
    Each each = {0};
    Buffer input = {0};
    Connection connection;

    read_order(&order, arguments);
    if (order.each_path)
        each = each_read(order.each_path, order.nul_separated);
    if (each.count > 0)
        check_input_sizes(&order.exec, &each);
    if (order.takes_stdin)
        input_must_read(STDIN_FILENO, "standard input", LIMIT_STDIN, &input);
    if (order.each_path && !*order.exec.queue)
        order.exec.queue = "default"; /* else a trigger would start them all at once */
    order.exec.detach = true;
    order.exec.each = order.exec.placeholders = order.each_path != NULL;
    order.exec.inputs = each.inputs;
    order.exec.n_inputs = each.count;
    order.exec.stdin = bytes_of(buffer_data(&input), buffer_size(&input));

    session_start_job(&connection, JOB(EXEC, exec, &order.exec));
    const Pb__Event *event = session_answer(&connection);
    for (uint64_t i = 0; i < event->added; i++)
        printf("%" PRIu64 "\n", event->job + i);
    must_flush();
    if (!order.each_path || !strchr(program_of(&order), '{'))
        program_warn(program_of(&order));
    warn_of_output(&order);
    if (order.trigger.repeats || order.trigger.job.kind_case == PB__JOB__KIND_TIMER)
        advise_on_schedules(&connection);

    connection_close(&connection);
    buffer_free(&input);
    each_free(&each);
    order_free(&order);
    return EXIT_SUCCESS;
}

const Command command_add = {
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
    .takes_argv = true,
};

/* ---- run ---- */

/* A terminal stays with the shell unless it is asked for, since the command is in no job of it. */
static bool passes_stdin(const Order *order) {
    bool was_closed = fcntl(STDIN_FILENO, F_GETFL) & O_PATH;
    return order->takes_stdin || (!was_closed && !isatty(STDIN_FILENO));
}

/* The command gets these very descriptors, so its output is neither copied nor capped. */
static void attach_streams(Connection *connection, const Order *order, Pb__Job *job, int input) {
    int fds[STDERR_FILENO + 1];

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fd == STDIN_FILENO ? passes_stdin(order) : order->exec.output.len == 0) {
            job->exec->streams |= 1U << fd;
            fds[job->descriptors++] = fd == STDIN_FILENO ? input : fd;
        }
    }
    if (job->descriptors == 0)
        return;
    FdList *fd_list = fd_list_new(fds, job->descriptors);
    if (!fd_list)
        die("cannot pass on the standard streams: %s", strerror(errno));
    connection_attach(connection, fd_list);
}

/* NULL after a second signal. The first only cancels, so that the command's last words show. */
static const Pb__Event *await_end(Connection *connection, int signals) {
    Pb__Cancel cancel = PB__CANCEL__INIT;
    uint64_t id = RUN_ID;

    for (;;) {
        if (session_poll(connection, signals, -1)) {
            const Pb__Event *event = session_event(connection);
            if (event->last)
                return event;
            complain("%.*s", BYTES_ARGS(event->data));
            continue;
        }
        struct signalfd_siginfo signal;
        if (read(signals, &signal, sizeof(signal)) < 0)
            continue;
        if (cancel.ids)
            return NULL;
        cancel.ids = &id;
        cancel.n_ids = 1;
        session_submit(connection, JOB(CANCEL, cancel, &cancel));
    }
}

static int exit_status(const Pb__Event *event) {
    if (event->error && !event->job)
        die("%s", event->error->message);
    if (!event->error || event->exit_code == 0)
        return session_outcome(event);
    if (event->error->number != ECHILD) /* else it ran, and has spoken for itself */
        complain("%s", event->error->message);
    return event->exit_code;
}

static int run_attached(Arguments *arguments) {
    Order order;
    Connection connection;

    read_order(&order, arguments);
    if (order.each_path)
        arguments_refuse(arguments, "run takes one command; use 'add --each', and then 'wait'");
    Pb__Job *job = JOB(EXEC, exec, &order.exec);
    job->id = RUN_ID;
    order.exec.warns = order.exec.repeats;
    if (order.trigger.option)
        program_warn(program_of(&order));
    else
        program_warn_of_shell(program_of(&order));
    order.exec.fresh_stdin = order.exec.retry > 0 && !order.exec.repeats && replay_is_needed();
    int input = order.exec.fresh_stdin ? replay_start() : STDIN_FILENO;

    session_open(&connection);
    AUTO_CLOSE int signals = interruptions_catch(0);
    session_introduce(&connection, true);
    attach_streams(&connection, &order, job, input);
    session_submit(&connection, job);
    order_free(&order);

    const Pb__Event *event = await_end(&connection, signals);
    if (!event)
        complain("cancelled; the command may take a moment to end");
    int status = event ? exit_status(event) : EXIT_FAILURE;
    connection_close(&connection);
    return status;
}

const Command command_run_attached = {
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
    .takes_argv = true,
};
