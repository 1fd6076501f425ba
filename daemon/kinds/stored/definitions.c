/* Edit and Apply. The commands that they carry are checked here, as those that are added are. */
#include <pwd.h>

#include "job/plan_unpack.h"
#include "kinds/kinds.h"
#include "kinds/stored/call.h"
#include "kinds/stored/trigger.h"
#include "kinds/stored/validate.h"
#include "proto/surroundings.h"

#define FILE_UMASK 022

typedef struct DefiningJob {
    CallJob base;
    Arena causes;   /* for Call.trigger_causes */
    Caller *caller; /* of a file's jobs, whoever applies it */
} DefiningJob;

/* ---- Checking commands ---- */

static int check_command(DefiningJob *job, const Step *step, Fault *fault) {
    const Pb__Job *spec = step->spec;
    const char **cause = &job->base.call.trigger_causes[step->index];

    if (spec->kind_case != PB__JOB__KIND_EXEC || spec->parent || !spec->exec->detach ||
        spec->exec->each)
        return fault_set(fault, EINVAL, "it is not a single detached command");
    if (job->caller && !*spec->exec->name)
        return fault_set(fault, EINVAL, "it has no name");

    /* A time may have passed if the job had it before, which only the engine knows. */
    *cause = NULL;
    if (spec->exec->trigger.len > 0 && trigger_check(job_scope(&job->base.job), step, fault) < 0)
        *cause = arena_copy_string(&job->causes, fault->message);
    return job->causes.failed ? fault_system(fault, ENOMEM, "cannot check the job") : 0;
}

/* `*ret_step` is the one at fault, or else the last. */
static int check_commands(DefiningJob *job, ProtobufCBinaryData frames, Caller *caller,
                          uint32_t *ret_step, Fault *fault) {
    Plan *plan = NULL;

    int r = plan_unpack(job_scope(&job->base.job), frames, caller, false, &plan, ret_step, fault);
    if (r != 0)
        return r;
    job->base.call.trigger_causes =
        arena_alloc(&job->causes, (plan->step_count + 1) * sizeof(char *));
    if (job->causes.failed)
        r = fault_system(fault, ENOMEM, "cannot check the jobs");
    while (r == 0 && *ret_step < plan->step_count)
        r = check_command(job, plan->steps[(*ret_step)++], fault);
    plan_drop(plan);
    return r;
}

static void refuse(CallJob *job, uint32_t step, const Fault *fault) {
    pb__event__init(&job->call.event);
    job->call.event.step = step;
    job->is_over = true;
    job_fail(&job->job, fault);
}

static bool cancel(Job *job) {
    return call_job_withdraw((CallJob *)job);
}

static void release(Job *job) {
    caller_drop(((DefiningJob *)job)->caller);
    arena_free(&((DefiningJob *)job)->causes);
    call_job_release(job);
}

#define DEFINING                                                          \
    .size = sizeof(DefiningJob), .has_effect = true, .reports_all = true, \
    .report = call_job_report, .cancel = cancel, .release = release

/* ---- edit ---- */

const char *edit_validate(const Step *step) {
    const Pb__Edit *edit = step->spec->edit;
    return edit->job && edit->exec ? NULL : "an edit needs `job` and `exec`";
}

static void start_edit(Job *job) {
    AUTO_BUFFER Buffer frame = {0};
    Pb__Exec exec = *job_spec(job)->edit->exec;
    Pb__Job spec = PB__JOB__INIT;
    uint32_t step;
    Fault fault;

    exec.detach = true;
    exec.jobs_file = bytes_of(NULL, 0); /* the job keeps its own */
    spec.kind_case = PB__JOB__KIND_EXEC;
    spec.exec = &exec;
    int r = frame_put(&frame, &spec.base);
    if (r < 0)
        fault_system(&fault, -r, "cannot check the job");
    else
        r = check_commands((DefiningJob *)job, bytes_of_buffer(&frame), job_step(job)->caller,
                           &step, &fault);
    if (r < 0)
        refuse((CallJob *)job, 0, &fault);
    else
        call_job_start((CallJob *)job, call_job_take_answer);
}

const Kind edit_kind = {DEFINING, .validate = edit_validate, .start = start_edit};

/* ---- apply ---- */

const char *apply_validate(const Step *step) {
    ProtobufCBinaryData path = step->spec->apply->jobs_file;

    if (path.len == 0 || path.data[0] != '/')
        return "`jobs_file` must be an absolute path";
    return caller_check_path(NULL, path);
}

static void add_variable(Pb__Caller *caller, const char *name, const char *value, Arena *arena) {
    ProtobufCBinaryData variable = surroundings_assignment(name, bytes_of_string(value), arena);

    if (!arena->failed)
        caller->environment[caller->n_environment++] = variable;
}

/* NULL if memory runs out. A user whom passwd lacks, as in some containers, has the daemon's HOME.
 */
static Caller *make_caller(ProtobufCBinaryData jobs_file) {
    const uint8_t *slash = memrchr(jobs_file.data, '/', jobs_file.len);
    AUTO_ARENA Arena arena = {0};
    Pb__Caller spec = PB__CALLER__INIT;
    struct passwd entry, *user = NULL;
    char strings[16384];

    spec.directory =
        bytes_copy(&arena, bytes_of(jobs_file.data, MAX((size_t)(slash - jobs_file.data), 1)));
    spec.umask = FILE_UMASK;
    spec.environment = arena_alloc(&arena, 4 * sizeof(*spec.environment));
    add_variable(&spec, "PATH", CLEAN_PATH, &arena);
    getpwuid_r(getuid(), &entry, strings, sizeof(strings), &user);
    const char *home = user ? user->pw_dir : getenv("HOME");
    if (home)
        add_variable(&spec, "HOME", home, &arena);
    if (user) {
        add_variable(&spec, "USER", user->pw_name, &arena);
        add_variable(&spec, "LOGNAME", user->pw_name, &arena);
    }
    const Pb__Caller *kept = arena_copy(&arena, &spec, sizeof(spec));
    return arena.failed ? NULL : caller_new(&arena, kept);
}

static const char *check_queue(Pb__QueueChange change, const Caller *caller) {
    Pb__Job spec = PB__JOB__INIT;

    if (!*change.name || change.remove)
        return "a queue of a jobs file needs a name, and cannot be removed";
    if (change.limit == 0) /* which means its default here */
        change.has_limit_case = PB__QUEUE_CHANGE__HAS_LIMIT__NOT_SET;
    change.hook_caller = (Pb__Caller *)caller->spec;
    spec.queue = &change;
    return queue_validate(&(Step){.spec = &spec});
}

static int check_apply(DefiningJob *job, uint32_t *ret_step, Fault *fault) {
    const Pb__Apply *apply = job_spec(&job->base.job)->apply;

    job->caller = make_caller(apply->jobs_file);
    if (!job->caller)
        return fault_system(fault, ENOMEM, "cannot check the jobs");
    int r = check_commands(job, apply->jobs, job->caller, ret_step, fault);
    for (size_t i = 0; r == 0 && i < apply->n_queues; i++) {
        const char *cause = check_queue(*apply->queues[i], job->caller);
        ++*ret_step;
        if (cause)
            r = fault_set(fault, EINVAL, "%s", cause);
    }
    return r;
}

static void start_apply(Job *base) {
    DefiningJob *job = (DefiningJob *)base;
    uint32_t step = 0;
    Fault fault;

    if (check_apply(job, &step, &fault) < 0) {
        refuse(&job->base, step, &fault);
        return;
    }
    call_job_start(&job->base, call_job_take_answer);
    job->base.call.caller = job->caller->spec; /* the engine has yet to see the call */
}

const Kind apply_kind = {DEFINING, .validate = apply_validate, .start = start_apply};
