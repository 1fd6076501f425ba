
#include "keeper/keeper.h"
#include "kinds/kinds.h"
#include "kinds/stored/excerpt.h"
#include "kinds/stored/operation.h"
#include "registry/add.h"
#include "registry/command.h"
#include "registry/registry.h"
#include "registry/trigger.h"
#include "state/folder.h"

typedef struct ExecJob {
    Job job;
    Operation add;
    Added adding;
    uint64_t first_id, added;
    Entry *entry; /* an attached command that has not ended */
    Task ended;
    Wait wait;
    int32_t exit_code;
    bool has_exit_code;
    Pb__State state;
    Shortfall shortfall;
    Fault failure;
    Excerpt excerpt;
} ExecJob;

/* ---- Validation ---- */

static bool has_nul(ProtobufCBinaryData bytes) {
    return bytes.len > 0 && memchr(bytes.data, '\0', bytes.len);
}

static const char *check_sizes(const Step *step, size_t longest_input) {
    const Pb__Exec *exec = step->spec->exec;
    const Pb__Caller *caller = step->caller->spec;
    size_t total = 0, largest = 0;

    for (size_t i = 0; i < exec->n_argv; i++) {
        size_t size = exec->argv[i].len + 1;
        if (exec->each)
            size = placeholders_most(exec->argv[i], !exec->placeholders, longest_input) + 1;
        total += size;
        largest = MAX(largest, size);
    }
    if (command_appends_input(exec)) {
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
        if (has_nul(exec->inputs[i]))
            return "an input contains a NUL byte";
        longest_input = MAX(longest_input, exec->inputs[i].len);
    }
    return check_sizes(step, longest_input);
}

static const char *check_each(const Pb__Exec *exec) {
    if (!exec->each)
        return exec->n_inputs > 0 || exec->placeholders ? "`inputs` and `placeholders` need `each`"
                                                        : NULL;
    if (!exec->detach || exec->replace || exec->stdin.len > 0)
        return "commands for each input must be detached, replace none and share no standard input";
    if (*exec->name &&
        !(exec->placeholders && placeholders_found(bytes_of_string(exec->name), false)))
        return "commands for each input cannot share a name; put a placeholder in it";
    if (exec->n_inputs > LIMIT_EACH)
        return "there are more than 1000000 inputs";
    if (exec->n_inputs * (exec->n_after + exec->n_after_any) > LIMIT_DEPENDENCIES)
        return "the commands have more than 10000000 dependencies between them";
    return NULL;
}

static const char *check_output(const Step *step) {
    ProtobufCBinaryData path = step->spec->exec->output;
    Fault fault;

    const char *cause = path.len > 0 ? caller_check_path(step->caller, path) : NULL;
    if (!cause)
        return NULL;
    fault_set(&fault, EINVAL, "the option `output`: %s", cause);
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
    return check_output(step);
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

static const char *validate(const Step *step) {
    const Pb__Exec *exec = step->spec->exec;
    const Caller *caller = step->caller;

    if (!caller || caller->spec->directory.len == 0 || caller->spec->directory.data[0] != '/')
        return "a command needs the client's working directory, and that no longer exists";
    if (protobuf_c_message_get_packed_size(&caller->spec->base) > LIMIT_ARGV)
        return "the environment is beyond the limit of 2 MiB";
    if (exec->streams > 7 || (exec->streams && exec->detach) ||
        (unsigned)__builtin_popcount(exec->streams) != (step->fd_list ? step->fd_list->count : 0))
        return "`streams` does not match the descriptors of an attached command";
    return check_arguments(step)     ?: check_each(exec) ?: check_trigger(exec)
           ?: name_check(exec->name) ?: name_check(exec->queue)
           ?: check_policies(step);
}

/* ---- An attached command ---- */

static void let_go(ExecJob *exec) {
    if (!exec->entry)
        return;
    task_stop(&exec->ended);
    wait_end(&exec->wait, exec->entry->registry);
    exec->entry->streams = NULL;
    exec->entry->audience = NULL;
    entry_drop(exec->entry);
    exec->entry = NULL;
}

static void explain_failure(const Entry *entry, Fault *fault) {
    const Pb__Progress *progress = &entry->progress;
    const char *signal = progress->signal ? sigabbrev_np((int)progress->signal) : NULL;

    if (*progress->reason)
        fault_set(fault, progress->exit_code == EXIT_NOT_FOUND ? ENOENT : EIO, "%s",
                  progress->reason);
    else if (signal)
        fault_set(fault, ECHILD, "the command was killed by SIG%s", signal);
    else
        fault_set(fault, ECHILD, "the command exited with %d", progress->exit_code);
}

static void conclude(Excerpt *excerpt) {
    ExecJob *exec = CONTAINER_OF(excerpt, ExecJob, excerpt);
    Job *job = &exec->job;

    if (exec->state == PB__STATE__STATE_OK)
        job_finish(job, QUEUE_POLL);
    else if (exec->state == PB__STATE__STATE_TIMEOUT)
        job_close(job, PB__STATUS__STATUS_TIMEOUT);
    else if (exec->state == PB__STATE__STATE_CANCELLED)
        job_close(job, job->batch->declined ?: PB__STATUS__STATUS_CANCELLED);
    else
        job_fail(job, &exec->failure);
}

static void on_ended(Task *task) {
    ExecJob *exec = CONTAINER_OF(task, ExecJob, ended);
    const Entry *entry = exec->entry;
    const Pb__Progress *progress = &entry->progress;
    LogName log = {state_folder_path(), entry->id, progress->attempts};
    bool has_log = progress->log_size > 0;

    exec->state = entry->stored ? progress->state : PB__STATE__STATE_FAILED;
    exec->first_id = entry->stored ? entry->id : 0;
    exec->has_exit_code = progress->has_exit_code_case;
    exec->exit_code = progress->exit_code;
    explain_failure(entry, &exec->failure);
    let_go(exec);

    if (has_log && exec->job.state == JOB_ACTIVE)
        excerpt_start(&exec->excerpt, &exec->job, log, conclude);
    else
        conclude(&exec->excerpt);
}

static void on_deadlock(Wait *wait, const Fault *fault) {
    if (wait->entry->progress.state == PB__STATE__STATE_RUNNING)
        return; /* its own wait will fail */
    entry_explain(wait->entry, fault->message);
    entry_end(wait->entry, PB__STATE__STATE_FAILED);
}

static void follow(ExecJob *exec, Entry *entry) {
    exec->entry = entry_hold(entry);
    exec->ended.run = on_ended;
    list_append(&entry->waiters, &exec->ended.link);
    exec->wait = (Wait){.entry = entry, .fail = on_deadlock};
    wait_begin(&exec->wait, &exec->job);
}

/* ---- Adding ---- */

static void look_up(Operation *operation, Registry *registry) {
    add_look_up(registry, job_step(operation->job));
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    static const OperationType changing = {.unstored = DONE_BUT_UNSTORED};
    ExecJob *exec = CONTAINER_OF(operation, ExecJob, add);
    const Step *step = job_step(&exec->job);
    bool attached = !step->spec->exec->detach && !scope_is_stored(job_scope(&exec->job));

    int r = add_entries(registry, step, attached, &exec->adding, fault);
    if (r != 0)
        return r;
    Added added = exec->adding;
    exec->shortfall = runner_shortfall(&registry->runner, step->caller->spec);
    exec->first_id = added.first ? added.first->id : 0;
    exec->added = added.count;
    if (added.changed)
        operation->type = &changing;
    if (step->spec->exec->detach || !added.first)
        return OPERATION_WRITES;

    follow(exec, added.first);
    added.first->streams = step->spec->exec->streams ? step->fd_list : NULL;
    added.first->audience = step->spec->exec->warns ? &exec->job : NULL;
    added.first->stream_mask = step->spec->exec->streams;
    job_changed(
        &exec->job); /* so the command and the checkpoint that names it are stored together */
    return 0;
}

static void start(Job *job) {
    static const OperationType add = {look_up, apply, "nothing was added: "};
    Fault fault;

    if (spec_has_trigger(job_spec(job)) && trigger_check(job_scope(job), job_step(job), &fault) < 0)
        job_fail(job, &fault);
    else
        operation_submit(job_runtime(job)->registry, &((ExecJob *)job)->add, &add, job);
}

/* ---- In a stored plan ---- */

static void save(const Job *job, Pb__Checkpoint *checkpoint) {
    checkpoint->command = ((const ExecJob *)job)->first_id;
}

static void look_up_again(Operation *operation, Registry *registry) {
    commits_look_up(registry, reference_of(CONTAINER_OF(operation, ExecJob, add)->first_id).text);
}

static int follow_again(Operation *operation, Registry *registry, Fault *fault) {
    ExecJob *exec = CONTAINER_OF(operation, ExecJob, add);
    Entry *entry;

    int r = commits_require(registry, reference_of(exec->first_id).text, &entry, fault);
    if (r != 0)
        return r;
    follow(exec, entry);
    if (entry_is_final(entry))
        on_ended(&exec->ended);
    else if (exec->job.batch->declined)
        entry_cancel(entry);
    return 0;
}

static void resume(Job *job, const Pb__Checkpoint *checkpoint) {
    static const OperationType find = {.look_up = look_up_again, .apply = follow_again};
    ExecJob *exec = (ExecJob *)job;

    exec->first_id = checkpoint->command;
    if (exec->first_id)
        operation_submit(job_runtime(job)->registry, &exec->add, &find, job);
    else
        start(job);
}

/* ---- Its end ---- */

/* The job ends when the command has, so that its result is the true one. */
static bool cancel(Job *job) {
    ExecJob *exec = (ExecJob *)job;

    if (exec->entry)
        entry_cancel(exec->entry);
    bool busy = (exec->first_id || exec->adding.first) &&
                (list_linked(&exec->add.link) || exec->excerpt.reading);
    return !exec->entry && !busy;
}

static bool report(Job *job, Pb__Event *event) {
    const ExecJob *exec = (ExecJob *)job;

    if (job_spec(job)->exec->detach && event->status != PB__STATUS__STATUS_OK)
        return false;
    event->job = exec->first_id;
    event->added = exec->added;
    event->warning = shortfall_warning(exec->shortfall);
    if (exec->has_exit_code) {
        event->has_exit_code_case = PB__EVENT__HAS_EXIT_CODE_EXIT_CODE;
        event->exit_code = exec->exit_code;
    }
    if (!job_spec(job)->exec->detach)
        excerpt_report(&exec->excerpt, event);
    return true;
}

static bool describe(const QueuedEvent *queued, Pb__Event *event) {
    event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    event->data = bytes_of(queued->bytes, queued->size);
    return true;
}

static void release(Job *job) {
    excerpt_release(&((ExecJob *)job)->excerpt);
    let_go((ExecJob *)job);
}

const Kind exec_kind = {
    .size = sizeof(ExecJob),
    .has_effect = true,
    .reports_all = true,
    .descriptors = 3,
    .validate = validate,
    .start = start,
    .report = report,
    .describe = describe,
    .cancel = cancel,
    .save = save,
    .resume = resume,
    .release = release,
};
