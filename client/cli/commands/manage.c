/* Cancelling, retrying and removing stored jobs: those that are named, or those that match. */
#include <inttypes.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"

#define STATES_LIVE "waiting,queued,running"
#define STATES_FAILED "failed,timeout,interrupted"
#define STATES_ENDED "ok,cancelled,skipped," STATES_FAILED

enum {
    OPTION_USUAL = OPTION_LONG_ONLY /* --all, --failed or --ended */
};

typedef struct Verb {
    phase_action action;
    const char *past;
    const char *usual_states; /* of OPTION_USUAL */
    const char *needs;
} Verb;

static void tell_counts(phase_t *phase, const phase_event *event, void *context) {
    int64_t changed = phase_number(event, "changed"), kept = phase_number(event, "kept");
    int64_t for_apply = phase_number(event, "kept_for_apply");
    const Verb *verb = context;

    complain("%s %" PRId64 " %s", verb->past, changed, changed == 1 ? "job" : "jobs");
    if (kept > 0 && verb->action == PHASE_RETRY)
        complain("left %" PRId64 ", whose names have passed to later jobs", kept);
    else if (kept > for_apply)
        complain("kept %" PRId64 ", on which jobs that have not ended depend", kept - for_apply);
    if (for_apply > 0)
        complain("kept %" PRId64 " from a jobs file, or apply would run %s again; "
                 "'phasectl remove JOB' removes one anyway",
                 for_apply, for_apply == 1 ? "it" : "them");
}

static int run_verb(Arguments *arguments, Verb *verb) {
    phase_t *phase = jobs_handle();
    bool usual = false;
    size_t count;

    for (int key; (key = arguments_option(arguments));)
        usual |= key == OPTION_USUAL;
    bool has_states = arguments_given(arguments, "state");
    if (arguments_value(arguments, "queue")) {
        arguments_end(arguments);
        usual |= !has_states && verb->action == PHASE_CANCEL;
    }

    if (usual || has_states) {
        phase_id job = jobs_require(phase_manage(phase, verb->action, NULL, tell_counts, verb));
        if (usual)
            phase_set_option(phase, job, "state", verb->usual_states);
        arguments_apply(arguments, job);
        arguments_end(arguments);
        jobs_run();
    } else {
        char **jobs = arguments_rest(arguments, &count);
        if (count == 0)
            arguments_refuse(arguments, "%s", verb->needs);
        jobs_manage(verb->action, jobs, NULL);
    }
    return EXIT_SUCCESS;
}

// clang-format off
#define MATCH_OPTIONS(usual, help) \
    (const Option[]){{usual, OPTION_USUAL, NULL, help}, LIBRARY_OPTIONS, {0}}
// clang-format on

static int run_cancel(Arguments *arguments) {
    return run_verb(arguments, &(Verb){PHASE_CANCEL, "cancelled", STATES_LIVE,
                                       "cancel needs jobs, --queue, --state or --all"});
}

COMMAND(cancel, GROUP_STEER) = {
    .name = "cancel",
    .summary = "Cancel jobs",
    .usage = "JOB... | --all | [--queue QUEUE] [--state STATE,...]",
    .help = "Cancels the jobs. A running command and all its descendants get TERM, and KILL\n"
            "after a grace period; 'phasectl wait' returns when they are gone. A job that has\n"
            "ended is left as it is.",
    .options = MATCH_OPTIONS("all", "All jobs that have not ended"),
    .run = run_cancel,
    .takes = PHASE_FOR_MANAGE,
};

static int run_retry(Arguments *arguments) {
    return run_verb(arguments, &(Verb){PHASE_RETRY, "retried", STATES_FAILED,
                                       "retry needs jobs, --failed or --state"});
}

COMMAND(retry, GROUP_STEER) = {
    .name = "retry",
    .summary = "Run ended jobs again",
    .usage = "JOB... | (--failed | --state STATE,...) [--queue QUEUE]",
    .help = "Runs jobs that have ended again, under the same ids and as they were added.\n"
            "Jobs that were skipped for them wait for them again.",
    .options = MATCH_OPTIONS("failed", "All that failed, timed out or were interrupted"),
    .run = run_retry,
    .takes = PHASE_FOR_MANAGE,
};

static int run_remove(Arguments *arguments) {
    return run_verb(arguments, &(Verb){PHASE_REMOVE, "removed", STATES_ENDED,
                                       "remove needs jobs, --ended or --state"});
}

COMMAND(remove, GROUP_STEER) = {
    .name = "remove",
    .summary = "Forget ended jobs and their logs",
    .usage = "JOB... | (--ended | --state STATE,...) [--queue QUEUE]",
    .help = "Forgets jobs that have ended, and deletes their logs. A job stays for as long as\n"
            "one that has not ended depends on it. A jobs file's job that runs once stays\n"
            "unless you name it, since apply would run it again.",
    .options = MATCH_OPTIONS("ended", "All jobs that have ended"),
    .run = run_remove,
    .takes = PHASE_FOR_MANAGE,
};
