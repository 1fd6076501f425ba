#include "registry/command.h"

#include "keeper/keeper.h"
#include "proto/log.h"
#include "registry/fresh_stdin.h"
#include "registry/registry.h"
#include "registry/slurm.h"
#include "registry/variables.h"

/* ---- Arguments ---- */

static ProtobufCBinaryData expand(const Pb__Exec *exec, ProtobufCBinaryData word, Input input,
                                  Arena *arena) {
    if (exec->each)
        return placeholders_expand(word, input, arena);
    return bytes_of(arena_copy(arena, word.data, word.len), word.len);
}

bool command_appends_input(const Pb__Exec *exec) {
    for (size_t i = 0; exec->each && i < exec->n_argv; i++)
        if (placeholders_found(exec->argv[i], !exec->placeholders))
            return false;
    return exec->each;
}

ProtobufCBinaryData *command_argv(const Pb__Exec *exec, Input input, Arena *arena,
                                  size_t *ret_count) {
    size_t count = command_appends_input(exec) ? exec->n_argv + 1 : exec->n_argv;
    ProtobufCBinaryData *argv = arena_alloc(arena, count * sizeof(*argv));

    for (size_t i = 0; argv && i < count; i++) {
        argv[i] =
            expand(exec, i < exec->n_argv ? exec->argv[i] : bytes_of_string("{}"), input, arena);
        if (!argv[i].data)
            return NULL;
    }
    *ret_count = count;
    return argv;
}

ProtobufCBinaryData command_output(const Pb__Exec *exec, Input input, Arena *arena) {
    if (exec->placeholders)
        return placeholders_expand(exec->output, input, arena);
    return bytes_of(arena_copy(arena, exec->output.data, exec->output.len), exec->output.len);
}

/* ---- Results ---- */

static Pb__State state_after(const Pb__Run *run) {
    switch (run->ending) {
    case PB__ENDING__ENDING_STOPPED:
        return PB__STATE__STATE_CANCELLED;
    case PB__ENDING__ENDING_TIMED_OUT:
        return PB__STATE__STATE_TIMEOUT;
    case PB__ENDING__ENDING_LOST:
    case PB__ENDING__ENDING_SHUT_DOWN:
        return PB__STATE__STATE_INTERRUPTED;
    default:
        return run->exit_code == 0 ? PB__STATE__STATE_OK : PB__STATE__STATE_FAILED;
    }
}

static bool has_shell_syntax(ProtobufCBinaryData name) {
    for (size_t i = 0; i < name.len; i++)
        if (strchr(" \t\n|&;<>()$`*?~=\"'", name.data[i]))
            return true;
    return false;
}

static void explain_program(ProtobufCBinaryData name, const Pb__Run *run, Fault *why) {
    if (run->obstacle == PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN)
        fault_set(why, ENOENT,
                  "cannot run %.*s: its #! line ends in a carriage return (CRLF); convert it with "
                  "dos2unix",
                  BYTES_ARGS(name));
    else if (run->obstacle == PB__OBSTACLE__OBSTACLE_INTERPRETER && run->interpreter.len > 0)
        fault_system(why, run->error, "cannot run %.*s with its interpreter %.*s", BYTES_ARGS(name),
                     BYTES_ARGS(run->interpreter));
    else if (run->obstacle == PB__OBSTACLE__OBSTACLE_INTERPRETER)
        fault_system(why, run->error, "cannot run %.*s with its interpreter or dynamic loader",
                     BYTES_ARGS(name));
    else if (run->error == ENOENT && has_shell_syntax(name))
        fault_set(why, ENOENT, "cannot run %.*s: %s; for a shell command, use -c", BYTES_ARGS(name),
                  strerrordesc_np(ENOENT));
    else
        fault_system(why, run->error, "cannot run %.*s", BYTES_ARGS(name));
}

/* Where the "#!" line names env(1), it is that which starts, and finds no program. */
static bool failed_to_start(const Pb__Run *run) {
    return run->ending == PB__ENDING__ENDING_UNSTARTED ||
           (run->obstacle == PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN &&
            run->exit_code == EXIT_NOT_FOUND);
}

static void explain_unstarted(const Entry *entry, const Pb__Run *run, Fault *why) {
    const Pb__Exec *exec = entry_spec(entry)->exec;
    Arena scratch = {0};
    size_t count;

    const ProtobufCBinaryData *argv = command_argv(exec, entry_input(entry), &scratch, &count);
    ProtobufCBinaryData output = command_output(exec, entry_input(entry), &scratch);
    if (!output.data)
        output = exec->output;
    if (run->obstacle == PB__OBSTACLE__OBSTACLE_DIRECTORY)
        fault_system(why, run->error, "cannot enter the directory %.*s",
                     BYTES_ARGS(entry->template->origin->directory));
    else if (run->obstacle == PB__OBSTACLE__OBSTACLE_OUTPUT)
        fault_system(why, run->error, "cannot open %.*s for its output", BYTES_ARGS(output));
    else if (entry->queue->settings.slurm)
        fault_system(why, run->error, "cannot run " SLURM_PROGRAM ", which the queue \"%s\" uses",
                     entry->queue->name);
    else
        explain_program((argv ?: exec->argv)[0], run, why);
    arena_free(&scratch);
}

static void record_result(Entry *entry, const Pb__Run *run) {
    Pb__Progress *progress = &entry->progress;
    bool lost = run->ending == PB__ENDING__ENDING_LOST;
    Fault why = {0};

    if (run->unconfirmed)
        fault_set(&why, 0,
                  "Slurm did not confirm that its job has gone, so it is not retried: see squeue");
    else if (lost)
        fault_set(&why, 0, "its result was lost, with the machine or with the keeper process");
    else if (run->ending == PB__ENDING__ENDING_SHUT_DOWN)
        fault_set(&why, 0, "it was stopped for a logout or a reboot");
    else if (failed_to_start(run))
        explain_unstarted(entry, run, &why);
    entry_explain(entry, why.message);

    progress->attempts++;
    progress->has_exit_code_case =
        lost ? PB__PROGRESS__HAS_EXIT_CODE__NOT_SET : PB__PROGRESS__HAS_EXIT_CODE_EXIT_CODE;
    progress->exit_code = run->exit_code;
    progress->signal = run->signal;
    progress->started_at = run->started_at;
    progress->ran_ns = run->ran_ns;
    if (lost || progress->log_size > 0) /* the keeper's figure would not be the whole */
        progress->log_size = log_size_on_disk(entry->registry->options.state_folder, entry->id);
    else
        progress->log_size = run->log_size;
    progress->log_cut = run->log_cut;
    progress->log_expired = false;
}

static void conclude(Entry *entry, const Pb__Run *run) {
    const Pb__Exec *exec = entry_spec(entry)->exec;
    Pb__Progress *progress = &entry->progress;
    Pb__State state = state_after(run);

    record_result(entry, run);
    queue_pace(entry->queue, run->ran_ns);
    if (state == PB__STATE__STATE_OK || state == PB__STATE__STATE_CANCELLED ||
        ++progress->failures > exec->retry || run->unconfirmed || progress->cancelling) {
        entry_end(entry, state);
        return;
    }
    if (run->ran_ns >= LIMIT_HEALTHY_RUN)
        progress->backoff_base = progress->failures - 1;
    progress->not_before_at = clock_read(CLOCK_REALTIME) +
                              backoff_delay(exec->has_backoff_case ? &exec->backoff_ns : NULL,
                                            progress->failures - progress->backoff_base);
    entry_wait(entry);
    entry_save(entry, SAVE_NOW);
}

static bool is_running_attempt(const Entry *entry, uint32_t number) {
    return entry && entry->progress.state == PB__STATE__STATE_RUNNING &&
           number == entry->progress.attempts + 1;
}

static void undo_start(Entry *entry) {
    if (entry->progress.attempts == 0)
        entry->progress.started_at = 0;
    if (entry->progress.cancelling) {
        entry_end(entry, PB__STATE__STATE_CANCELLED);
    } else {
        entry_wait(entry);
        entry_save(entry, SAVE_NOW);
    }
}

void command_withdrawn(Registry *registry, const Pb__Attempt *attempt) {
    Entry *entry = entry_by_id(registry, attempt->job);

    if (is_running_attempt(entry, attempt->number))
        undo_start(entry);
}

/* A restored store has the job as it was before this attempt. The next needs a number of its own.
 */
static void abandon_unknown_attempt(Entry *entry, const Pb__Attempt *attempt) {
    entry->progress.attempts = attempt->number;
    runner_stop(entry->registry, attempt);
}

void command_report(Registry *registry, const Pb__Run *run) {
    Entry *entry = entry_by_id(registry, run->attempt->job);
    uint32_t number = run->attempt->number;

    if (!is_running_attempt(entry, number)) {
        bool being_stored = entry && entry->owes_forget && number == entry->progress.attempts;
        if (run->ending && !being_stored)
            runner_forget(registry, run->attempt->job, number);
        else if (!run->ending && entry && !entry_has_ended(entry) &&
                 number > entry->progress.attempts)
            abandon_unknown_attempt(entry, run->attempt);
    } else if (run->ending) {
        entry->owes_forget = true;
        conclude(entry, run);
    } else {
        entry->confirmed = true;
        entry->pid = run->pid;
        entry->progress.started_at = run->started_at;
        if (entry->slot != run->slot) {
            entry->slot = run->slot;
            queue_occupy(entry);
        }
    }
}

/* ---- Starting and stopping ---- */

static Pb__Attempt next_attempt(const Entry *entry) {
    Pb__Attempt attempt = PB__ATTEMPT__INIT;
    attempt.job = entry->id;
    attempt.number = entry->progress.attempts + 1;
    return attempt;
}

/* It is a run's schedule that has the caller's descriptors. */
static const Entry *holder_of_streams(const Entry *entry) {
    return entry->schedule ?: entry;
}

static int describe_start(Entry *entry, Arena *scratch, Pb__Start *ret) {
    const Pb__Exec *exec = entry_spec(entry)->exec;
    Pb__Attempt attempt = next_attempt(entry);
    Pb__Start start = PB__START__INIT;
    const Entry *attached = holder_of_streams(entry);

    start.attempt = arena_copy(scratch, &attempt, sizeof(attempt));
    start.slot = entry->slot;
    start.argv = command_argv(exec, entry_input(entry), scratch, &start.n_argv);
    start.caller = entry->template->origin->packed;
    start.stdin = entry->template->body;
    start.output = command_output(exec, entry_input(entry), scratch);
    start.timeout_ns = exec->timeout_ns;
    start.open_files = entry->registry->options.open_files;
    start.attached = entry->progress.attached;
    start.streams = attached->streams ? attached->stream_mask : 0;
    entry->progress.passed_through = start.streams > 1;
    if (!start.attempt || !start.argv || !start.output.data ||
        variables_fill(entry, &start, scratch) < 0)
        return -ENOMEM;
    const Pb__QueueSettings *settings = &entry->queue->settings;
    *ret = start;
    if (!settings->slurm)
        return 0;
    return slurm_wrap(ret, settings->srun_arguments, entry->registry->options.state_folder,
                      scratch);
}

static int send_start(const Entry *entry, const Pb__Start *start) {
    const FdList *streams = holder_of_streams(entry)->streams;

    if (!entry_spec(entry)->exec->fresh_stdin || !(start->streams & 1U << STDIN_FILENO))
        return runner_start(entry->registry, start, streams);

    AUTO_CLOSE int input = fresh_stdin_open(streams->fds[0]);
    if (input < 0)
        return input;
    FdList with_input = *streams;
    with_input.fds[0] = input;
    return runner_start(entry->registry, start, &with_input);
}

void command_start(Entry *entry) {
    Arena scratch = {0};
    Pb__Start start;

    int r = describe_start(entry, &scratch, &start);
    if (r == 0)
        r = send_start(entry, &start);
    arena_free(&scratch);
    if (r < 0) {
        Pb__Run run = PB__RUN__INIT;
        run.ending = PB__ENDING__ENDING_UNSTARTED;
        run.exit_code = EXIT_CANNOT_RUN;
        run.error = -r;
        conclude(entry, &run);
    }
}

static void send_stop(Entry *entry) {
    Pb__Attempt attempt = next_attempt(entry);
    runner_stop(entry->registry, &attempt);
}

const EntryType command_type = {.name = "exec", .ready = queue_enter, .stop = send_stop};

/* ---- After the daemon or the keeper has been away ---- */

void command_recover(Entry *entry) {
    list_append(&entry->queue->running, &entry->in_running);
    entry_set_state(entry, PB__STATE__STATE_RUNNING);
    if (!runner_is_ready(entry->registry))
        commits_pause(entry->registry); /* so that nobody is told of a state that is a guess */
}

void command_reconcile(Entry *entry, uint64_t epoch) {
    if (entry->confirmed) {
        if (entry->progress.cancelling)
            send_stop(entry);
    } else if (entry->progress.mark != epoch) {
        Pb__Run lost = PB__RUN__INIT;
        lost.ending = PB__ENDING__ENDING_LOST;
        conclude(entry, &lost);
    } else {
        undo_start(entry); /* it never began */
    }
}
