#include "engine/commands/explain.h"

#include "common/size.h"
#include "engine/commands/keeper_client.h"
#include "engine/commands/slurm.h"
#include "engine/jobs/arguments.h"
#include "engine/queue.h"
#include "keeper/keeper.h"
#include "proto/surroundings.h"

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

static void explain_unstarted(const StoredJob *job, const Pb__Run *run, Fault *why) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;
    size_t count;

    const ProtobufCBinaryData *argv = arguments_of(job, &scratch, &count);
    ProtobufCBinaryData output = output_of(job, &scratch);
    if (scratch.failed || spec_read_caller(job->spec, &scratch, &caller, why) < 0) {
        fault_system(why, run->error, "cannot start the command");
        return;
    }
    ProtobufCBinaryData directory = surroundings_directory(job->spec->exec, caller, &scratch);
    if (run->obstacle == PB__OBSTACLE__OBSTACLE_RESOURCES && run->error == KEEPER_TOO_OLD)
        fault_set(why, run->error,
                  "the keeper of version 0.1.0 has no --memory, --merge, --stop-signal or "
                  "--grace; retry when its commands have ended");
    else if (run->obstacle == PB__OBSTACLE__OBSTACLE_DIRECTORY)
        fault_system(why, run->error, "cannot enter the directory %.*s", BYTES_ARGS(directory));
    else if (run->obstacle == PB__OBSTACLE__OBSTACLE_OUTPUT)
        fault_system(why, run->error, "cannot open %.*s for its output", BYTES_ARGS(output));
    else if (job->queue->settings.slurm)
        fault_system(why, run->error, "cannot run " SLURM_PROGRAM ", which the queue \"%s\" uses",
                     job->queue->name);
    else
        explain_program(argv[0], run, why);
}

/* Where the "#!" line names env(1), it is that which starts, and finds no program. */
static bool failed_to_start(const Pb__Run *run) {
    return run->ending == PB__ENDING__ENDING_UNSTARTED ||
           (run->obstacle == PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN &&
            run->exit_code == EXIT_NOT_FOUND);
}

void explain_attempt(const StoredJob *job, const Pb__Run *run, Fault *why) {
    if (run->unconfirmed)
        fault_set(why, 0,
                  "Slurm did not confirm that its job has gone, so it is not retried: see squeue");
    else if (run->ending == PB__ENDING__ENDING_LOST)
        fault_set(why, 0, "its result was lost, with the machine or with the keeper process");
    else if (run->ending == PB__ENDING__ENDING_SHUT_DOWN)
        fault_set(why, 0, "it was stopped for a logout or a reboot");
    else if (run->ending == PB__ENDING__ENDING_OUT_OF_MEMORY)
        fault_set(why, 0, "it was stopped for holding %s, more than its memory limit",
                  size_format(run->peak_memory).text);
    else if (failed_to_start(run))
        explain_unstarted(job, run, why);
}
