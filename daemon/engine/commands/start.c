#include "engine/commands/start.h"

#include "common/signals.h"
#include "engine/commands/attachment.h"
#include "engine/commands/fresh_stdin.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/results.h"
#include "engine/commands/slurm.h"
#include "engine/commands/variables.h"
#include "engine/jobs/arguments.h"
#include "engine/jobs/hooks.h"
#include "engine/jobs/lifecycle.h"
#include "engine/queue.h"
#include "keeper/keeper.h"
#include "proto/log.h"
#include "proto/surroundings.h"

static void set_stopping(Pb__Start *start, const Pb__Exec *exec) {
    int signal = *exec->stop_signal ? signal_parse(exec->stop_signal) : SIGTERM;
    uint64_t grace = exec->has_grace_case ? exec->grace_ns : LIMIT_GRACE;

    if (signal == SIGTERM && grace == LIMIT_GRACE)
        return;
    start->stop_signal = (uint32_t)signal;
    start->grace_ns = grace;
}

static int set_surroundings(Pb__Start *start, const Command *command, Arena *scratch) {
    Pb__Exec exec = *command->job.spec->exec;
    const Pb__Caller *caller;

    if (command->lost_directory)
        exec.chdir = hooks_spare_directory(scratch);
    if (scratch->failed)
        return -ENOMEM;
    if (!surroundings_differ(&exec))
        return 0;
    int r = message_unpack(start->caller, &pb__caller__descriptor, scratch, &caller);
    if (r != 0)
        return r;
    Pb__Caller changed = surroundings_apply(&exec, caller, scratch);
    start->caller = message_pack(&changed.base, scratch);
    return scratch->failed ? -ENOMEM : 0;
}

static int describe(Command *command, Pb__Start *start, Arena *scratch) {
    const StoredJob *job = &command->job;
    const EngineOptions *options = &stored_engine(job)->options;
    const Pb__QueueSettings *settings = &job->queue->settings;
    SpecBulk bulk;
    Fault fault;

    int r = spec_read_bulk(job->spec, scratch, &bulk, &fault);
    if (r < 0)
        return r;
    start->slot = command->running.slot;
    start->argv = arguments_of(job, scratch, &start->n_argv);
    start->caller = bulk.caller;
    start->stdin = bulk.body;
    start->output = output_of(job, scratch);
    start->timeout_ns = job->spec->exec->timeout_ns;
    start->open_files = options->open_files;
    start->attached = job->attached;
    start->merge = job->spec->exec->merge;
    start->memory = job->spec->exec->memory;
    start->whole_log = job->attached && job->spec->exec->each;
    set_stopping(start, job->spec->exec);
    if (scratch->failed || variables_fill(command, start, scratch) < 0)
        return -ENOMEM;
    r = set_surroundings(start, command, scratch);
    if (r == 0 && settings->slurm && surroundings_differ(job->spec->exec))
        r = slurm_keep_in_reach(start, bulk.caller, scratch);
    if (r == 0 && settings->slurm)
        r = slurm_wrap(start, settings->srun_arguments, options->state_folder, scratch);
    return r;
}

static void expire_old_logs(const StoredJob *job, uint32_t attempt) {
    if (job->spec->exec->restart && attempt > LOG_SERVICE_ATTEMPTS)
        log_remove_before((LogName){stored_engine(job)->options.state_folder, job->id,
                                    attempt - LOG_SERVICE_ATTEMPTS + 1});
}

static int send_start(Command *command, Pb__Start *start) {
    Engine *engine = stored_engine(&command->job);
    const Attachment *attachment = attachment_of(&command->job);

    start->streams = attachment ? attachment->stream_mask : 0;
    command->passed_through = start->streams > 1;
    if (!attachment || !start->streams)
        return keeper_start(engine, start, NULL);
    if (!command->job.spec->exec->fresh_stdin || !(start->streams & 1U << STDIN_FILENO))
        return keeper_start(engine, start, attachment->streams);

    AUTO_CLOSE int input = fresh_stdin_open(attachment->streams->fds[0]);
    if (input < 0)
        return input;
    FdList with_input = *attachment->streams;
    with_input.fds[0] = input;
    return keeper_start(engine, start, &with_input);
}

void command_start(Command *command) {
    AUTO_ARENA Arena scratch = {0};
    Pb__Attempt attempt = command_attempt(command);
    Pb__Start start = PB__START__INIT;

    assert(command->intent_stored);
    stored_set_state(&command->job, PB__STATE__STATE_RUNNING);
    command->job.outcome.started_at = time_of_day();
    start.attempt = &attempt;
    expire_old_logs(&command->job, attempt.number);
    int r = describe(command, &start, &scratch);
    if (r == 0)
        r = send_start(command, &start);
    if (r < 0) {
        Pb__Run run = PB__RUN__INIT;
        run.ending = PB__ENDING__ENDING_UNSTARTED;
        run.exit_code = EXIT_CANNOT_RUN;
        run.error = -r;
        command_end_attempt(command, &run);
    }
}
