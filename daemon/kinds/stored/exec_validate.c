/* The causes for refusing a command. */
#include "common/signals.h"
#include "engine/engine.h"
#include "kinds/stored/validate.h"
#include "proto/placeholders.h"
#include "proto/reference.h"
#include "proto/surroundings.h"

static bool has_nul(ProtobufCBinaryData bytes) {
    return bytes.len > 0 && memchr(bytes.data, '\0', bytes.len);
}

/* What decides which of a command's braces are placeholders. */
static Input input_of_size(const Pb__Exec *exec, size_t size) {
    return (Input){.text.len = size, .only_whole = !exec->placeholders, .columns = exec->columns};
}

static size_t count_values(ProtobufCBinaryData input) {
    size_t count = 1;

    for (size_t i = 0; i < input.len; i++)
        count += input.data[i] == '\0';
    return count;
}

static const char *check_sizes(const Step *step, size_t longest_input) {
    const Pb__Exec *exec = step->spec->exec;
    const Pb__Caller *caller = step->caller->spec;
    Input longest = input_of_size(exec, longest_input);
    size_t total = 0, largest = 0;

    for (size_t i = 0; i < exec->n_argv; i++) {
        size_t size = exec->argv[i].len + 1;
        if (exec->each)
            size = placeholders_bound(exec->argv[i], longest) + 1;
        total += size;
        largest = MAX(largest, size);
    }
    if (exec->each && placeholders_append(exec->argv, exec->n_argv, longest)) {
        total += longest_input + 1;
        largest = MAX(largest, longest_input + 1);
    }
    for (size_t i = 0; i < caller->n_environment; i++)
        largest = MAX(largest, caller->environment[i].len + 1);
    if (total > LIMIT_ARGV)
        return "the arguments are beyond the limit of 2 MiB";
    if (largest > LIMIT_ARGUMENT && !step->plan->accepted)
        return "an argument or a variable is beyond the 128 KiB that Linux allows";
    return NULL;
}

static const char *check_arguments(const Step *step) {
    const Pb__Exec *exec = step->spec->exec;
    size_t longest_input = 0;

    if (exec->n_argv == 0 || exec->argv[0].len == 0)
        return "a command needs `argv`, starting with a program";
    for (size_t i = 0; i < exec->n_argv; i++)
        if (has_nul(exec->argv[i]))
            return "an argument contains a NUL byte";
    for (size_t i = 0; i < exec->n_inputs; i++) {
        if (!exec->columns && has_nul(exec->inputs[i]))
            return "an input contains a NUL byte";
        if (exec->columns && count_values(exec->inputs[i]) != exec->columns)
            return "an input does not have as many values as `columns` says";
        longest_input = MAX(longest_input, exec->inputs[i].len);
    }
    return check_sizes(step, longest_input);
}

static const char *check_each(const Pb__Exec *exec) {
    if (!exec->each && (exec->halt || exec->at_once || exec->columns))
        return "`halt`, `at_once` and `columns` need `each`";
    if (!exec->each)
        return exec->n_inputs > 0 || exec->placeholders ? "`inputs` and `placeholders` need `each`"
                                                        : NULL;
    if (exec->streams || exec->replace || exec->stdin.len > 0)
        return "commands for each input replace none, and share no standard streams";
    if (exec->at_once && (*exec->queue || exec->at_once > LIMIT_QUEUE_SLOTS))
        return "`at_once` takes the place of a queue, and is at most 10000";
    if (exec->columns && (!exec->placeholders || exec->columns > LIMIT_COLUMNS))
        return "`columns` needs `placeholders`, and is at most 1000";
    if (*exec->name && !(exec->placeholders &&
                         placeholders_used(bytes_of_string(exec->name), input_of_size(exec, 0))))
        return "commands for each input cannot share a name; put a placeholder in it";
    if (exec->n_inputs > LIMIT_EACH)
        return "there are more than 1000000 inputs";
    if (exec->n_inputs * (exec->n_after + exec->n_after_any) > LIMIT_DEPENDENCIES)
        return "the commands have more than 10000000 dependencies between them";
    return NULL;
}

static const char *check_path(const Step *step, const char *option, ProtobufCBinaryData path) {
    Fault fault;

    const char *cause = path.len > 0 ? caller_check_path(step->caller, path) : NULL;
    if (!cause)
        return NULL;
    fault_set(&fault, EINVAL, "the option `%s`: %s", option, cause);
    return step_keep_cause(step, fault.message);
}

static const char *check_policies(const Step *step) {
    const Pb__Exec *exec = step->spec->exec;

    if (reference_id(exec->name))
        return "a command's name cannot be a number, which would pass for an id";
    if (exec->replace && !*exec->name)
        return "`replace` needs a `name`";
    if (exec->has_timeout_case && exec->timeout_ns == 0)
        return "the timeout must be longer than zero";
    if (MAX(exec->timeout_ns, exec->backoff_ns) > LIMIT_DURATION)
        return "the timeout or the back-off is negative or longer than 100 years";
    if (exec->stdin.len > LIMIT_STDIN)
        return "the standard input is beyond the limit of 32 MiB";
    const char *cause = check_path(step, "output", exec->output);
    return cause ? cause : check_path(step, "chdir", exec->chdir);
}

static const char *check_variables(const Pb__Exec *exec) {
    if (exec->n_env > LIMIT_VARIABLES)
        return "`env` has more than 1000 variables";
    for (size_t i = 0; i < exec->n_env; i++) {
        ProtobufCBinaryData variable = exec->env[i];
        if (variable.len == 0 || *variable.data == '=' || !memchr(variable.data, '=', variable.len))
            return "each `env` is NAME=VALUE";
    }
    return variables_check(exec->env, exec->n_env);
}

static const char *check_mail(const Pb__Exec *exec) {
    if (*exec->mail == '-' || strlen(exec->mail) > LIMIT_MAIL)
        return "`mail` is an address: it cannot begin with \"-\", or be longer than 900 bytes";
    for (const char *next = exec->mail; *next; next++)
        if ((unsigned char)*next < ' ' || *next == '\x7f')
            return "`mail` contains a line break or another control character";
    return NULL;
}

static const char *check_stopping(const Pb__Exec *exec) {
    int signal = *exec->stop_signal ? signal_parse(exec->stop_signal) : SIGTERM;

    if (signal <= 0)
        return "`stop_signal` is a name or a number, such as INT or 3";
    if (signal == SIGSTOP || signal == SIGCONT)
        return "`stop_signal` must be able to end the command, so it cannot be STOP or CONT";
    return exec->grace_ns > LIMIT_LONGEST_GRACE ? "`grace` is negative or longer than an hour"
                                                : NULL;
}

static const char *check_restart(const Pb__Exec *exec) {
    if ((unsigned)exec->restart > PB__RESTART__RESTART_ALWAYS)
        return "`restart` is unknown";
    if (exec->restart && exec->repeats)
        return "a schedule cannot have `restart`; use `retry` for its runs";
    if (exec->restart && exec->retry)
        return "`restart` tries again without limit, so it takes no `retry`";
    if (exec->jitter_ns > LIMIT_DURATION)
        return "`jitter` is negative or longer than 100 years";
    if (exec->jitter_ns && exec->trigger.len == 0 && !exec->retry && !exec->restart)
        return "`jitter` needs a trigger, `retry` or `restart`";
    return NULL;
}

static const char *check_trigger(const Pb__Exec *exec) {
    if ((unsigned)exec->overlap > PB__OVERLAP__OVERLAP_ALLOW ||
        (unsigned)exec->missed > PB__MISSED__MISSED_SKIP)
        return "`overlap` or `missed` is unknown";
    if (exec->trigger.len == 0 && (exec->repeats || exec->missed))
        return "`repeats` and `missed` need a trigger";
    if (!exec->repeats && (exec->overlap || exec->now))
        return "`overlap` and `now` need a trigger that repeats";
    return exec->repeats && exec->each ? "commands for each input cannot repeat" : NULL;
}

/* All that concerns a process would be ignored, so it is refused. */
static bool is_only_a_schedule(const Pb__Exec *exec) {
    Pb__Exec rest = *exec;

    rest.put = NULL;
    rest.name = rest.queue = "";
    rest.trigger = rest.trigger_label = bytes_of(NULL, 0);
    rest.replace = rest.detach = rest.repeats = rest.now = false;
    rest.overlap = PB__OVERLAP__OVERLAP_DEFAULT;
    rest.missed = 0;
    return protobuf_c_message_get_packed_size(&rest.base) == 0;
}

static const char *check_put(const Step *step) {
    const Pb__Exec *exec = step->spec->exec;
    const Pb__Put *put = exec->put;

    if (!exec->detach || !exec->repeats || !is_only_a_schedule(exec))
        return "a schedule that puts is detached, and has no command and none of a command's "
               "options; to change its message, use put --replace";
    if (put->n_messages != 1 || *put->name || put->token.len > 0)
        return "a schedule puts one message, with no name or token of its own";
    if (put->n_after + put->n_after_any > 0)
        return "the messages of a schedule cannot come after other jobs";

    const char *const causes[] = {put_check(put), check_trigger(exec), name_check(exec->name),
                                  name_check(exec->queue)};
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (causes[i])
            return causes[i];
    return check_policies(step);
}

const char *exec_validate(const Step *step) {
    const Pb__Exec *exec = step->spec->exec;
    const Caller *caller = step->caller;

    if (exec->put)
        return check_put(step);
    if (!caller || caller->spec->directory.len == 0 || caller->spec->directory.data[0] != '/')
        return "a command needs the client's working directory, and that no longer exists";
    if (protobuf_c_message_get_packed_size(&caller->spec->base) > LIMIT_ARGV)
        return "the environment is beyond the limit of 2 MiB";
    if (exec->streams > 7 || (exec->streams && exec->detach) ||
        (unsigned)__builtin_popcount(exec->streams) != (step->fd_list ? step->fd_list->count : 0))
        return "`streams` does not match the descriptors of an attached command";

    if (exec->hook_of || exec->jobs_file.len > 0)
        return "only the daemon sets `hook_of` and `jobs_file`";
    if (surroundings_need_home(exec) && surroundings_variable(exec, caller->spec, "HOME").len == 0)
        return "`chdir` begins with ~, but the command has no HOME";

    const char *const causes[] = {check_arguments(step),
                                  check_each(exec),
                                  check_trigger(exec),
                                  check_variables(exec),
                                  hook_script_check(exec->on_failure),
                                  hook_script_check(exec->on_success),
                                  check_mail(exec),
                                  check_stopping(exec),
                                  check_restart(exec),
                                  name_check(exec->name),
                                  name_check(exec->queue)};
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (causes[i])
            return causes[i];
    return check_policies(step);
}
