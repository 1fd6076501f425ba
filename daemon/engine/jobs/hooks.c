#include "engine/jobs/hooks.h"

#include <stdio.h>
#include <sys/stat.h>

#include "engine/insist.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/record.h"
#include "engine/jobs/report.h"
#include "engine/queue.h"
#include "proto/surroundings.h"
#include "service/journal.h"
#include "state/folder.h"

/* The recipients are in the mail's header. Users' PATH often lacks the usual place of sendmail. */
#define SEND_MAIL "PATH=$PATH:/usr/sbin:/usr/lib exec sendmail -i -t"

#define SPARE_DIRECTORY "empty"

enum {
    HOOK_VARIABLES = 4
};

/* What a job's end calls for. */
typedef struct Hooks {
    Pb__State state;
    ProtobufCBinaryData script; /* or empty */
    bool mails;
    const Pb__Caller *caller;         /* of a message's own hook, */
    ProtobufCBinaryData queue_caller; /* and of its queue's, packed */
} Hooks;

static Hooks hooks_of(const StoredJob *job, Pb__State state) {
    const Pb__Exec *exec = job->spec->exec;
    const Pb__Put *put = job->type->members ? job->spec->job->put : NULL;
    bool is_schedule = exec->repeats && !job->schedule;
    bool has_run = job->attempts > 0 && !is_schedule && state != PB__STATE__STATE_SKIPPED;
    Hooks hooks = {.state = state, .caller = put ? put->hook_caller : NULL};

    if (job->removed || exec->hook_of)
        return hooks;
    hooks.mails = *exec->mail && (state_is_failure(state) || has_run);
    if (state == PB__STATE__STATE_OK && !is_schedule)
        hooks.script = put ? put->on_success : exec->on_success;
    if (!state_is_failure(state))
        return hooks;

    hooks.script = put ? put->on_failure : exec->on_failure;
    const JobQueue *queue = queue_find(stored_engine(job), job->spec->queue);
    if (hooks.script.len == 0 && queue) {
        hooks.script = queue->settings.on_failure;
        hooks.queue_caller = queue->settings.hook_caller;
        hooks.caller = NULL;
    }
    return hooks;
}

static int read_caller(const StoredJob *job, const Hooks *hooks, Arena *arena,
                       ProtobufCBinaryData *ret, Fault *fault) {
    SpecBulk bulk;

    if (job->type->members) {
        *ret = hooks->caller ? message_pack(&hooks->caller->base, arena) : hooks->queue_caller;
        return 0;
    }
    int r = spec_read_bulk(job->spec, arena, &bulk, fault);
    *ret = bulk.caller;
    return r;
}

static ProtobufCBinaryData variable(Arena *arena, const char *name, const char *value) {
    return surroundings_assignment(name, bytes_of_string(value), arena);
}

/* The job's own `env`, and then what tells of its end. */
static void set_variables(Pb__Exec *hook, const Pb__Exec *exec, const Pb__Record *record,
                          Arena *arena) {
    char id[24], exit_code[16] = "";

    hook->env = arena_alloc(arena, (exec->n_env + HOOK_VARIABLES) * sizeof(*hook->env));
    if (!hook->env)
        return;
    for (; hook->n_env < exec->n_env; hook->n_env++)
        hook->env[hook->n_env] = exec->env[hook->n_env];

    snprintf(id, sizeof(id), "%" PRIu64, record->id);
    if (record->has_exit_code_case)
        snprintf(exit_code, sizeof(exit_code), "%d", record->exit_code);
    hook->env[hook->n_env++] = variable(arena, "PHASE_ENDED_JOB", id);
    hook->env[hook->n_env++] = variable(arena, "PHASE_NAME", record->name);
    hook->env[hook->n_env++] = variable(arena, "PHASE_RESULT", state_name(record->state).text);
    hook->env[hook->n_env++] = variable(arena, "PHASE_EXIT_CODE", exit_code);
}

static int add_hook(const StoredJob *job, const Pb__Record *record, ProtobufCBinaryData script,
                    ProtobufCBinaryData chdir, SpecBulk bulk, Fault *fault) {
    ProtobufCBinaryData argv[] = {bytes_of_string("/bin/sh"), bytes_of_string("-c"), script,
                                  bytes_of_string("sh")};
    Engine *engine = stored_engine(job);
    AUTO_ARENA Arena scratch = {0};
    Pb__Job description = PB__JOB__INIT;
    Pb__Exec exec = PB__EXEC__INIT;

    description.kind_case = PB__JOB__KIND_EXEC;
    description.exec = &exec;
    exec.argv = argv;
    exec.n_argv = ARRAY_SIZE(argv);
    exec.hook_of = record->id;
    exec.clean_env = job->spec->exec->clean_env;
    exec.chdir = chdir;
    set_variables(&exec, job->spec->exec, record, &scratch);

    Spec *spec = scratch.failed ? NULL : spec_new(engine, engine->last_id + 1, &description, bulk);
    if (!spec)
        return out_of_memory(fault, "add the job");
    AUTO_DROP StoredJob *hook = stored_new(spec, ++engine->last_id, 1, 0, bytes_of(NULL, 0));
    spec_drop(spec);
    if (hook)
        hook->refusable = job->refusable;
    return stored_add(hook, time_of_day(), fault);
}

/* Its timer's, or else that of the client that added it. */
static int find_zone(const Spec *spec, ProtobufCBinaryData packed_caller, Zone *ret, Fault *fault) {
    bool has_timer = spec->trigger && spec->trigger->kind_case == PB__JOB__KIND_TIMER;
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;
    Fault unknown;

    int r = message_unpack(packed_caller, &pb__caller__descriptor, &scratch, &caller);
    if (r != 0)
        return fault_system(fault, -r, "cannot read the job's environment");
    if (zone_find(has_timer ? spec->trigger->timer->tz : "", caller->zone, ret, &unknown) < 0)
        *ret = zone_fixed(0);
    return 0;
}

/* The record of a service that goes on shows how its attempt has ended. */
static void describe_attempt(Pb__Record *record, const StoredJob *job, Pb__State state) {
    record->state = state;
    record->reason = job->reason ? job->reason : "";
    record->ended_at = time_of_day();
}

/* It takes the script out of `hooks` once that is added, so it can be repeated. */
static int add_hooks(const StoredJob *job, uint64_t id, Hooks *hooks, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    AUTO_BUFFER Buffer output = {0};
    Pb__Record *record;
    Report report = {.restarts = !state_has_ended(member_state(job, id))};
    SpecBulk bulk;

    int r = record_of(job, id, true, &scratch, &record, fault);
    if (r == 0)
        r = read_caller(job, hooks, &scratch, &bulk.caller, fault);
    if (r == 0)
        r = find_zone(job->spec, bulk.caller, &report.zone, fault);
    if (r != 0)
        return r;
    if (report.restarts)
        describe_attempt(record, job, hooks->state);
    if (report_read_output(record, &output) < 0)
        return out_of_memory(fault, "read the log");
    report.record = record;
    report.output = bytes_of_buffer(&output);

    if (hooks->script.len > 0) {
        bulk.body = report_for_hook(&report, &scratch);
        r = scratch.failed
                ? out_of_memory(fault, "write the report")
                : add_hook(job, record, hooks->script, job->spec->exec->chdir, bulk, fault);
        if (r != 0)
            return r;
        hooks->script.len = 0;
    }
    if (hooks->mails && (record->state != PB__STATE__STATE_OK || buffer_size(&output) > 0)) {
        /* It is sent from "/", since the job may have failed for want of its directory. */
        bulk.body = report_for_mail(&report, &scratch);
        r = scratch.failed ? out_of_memory(fault, "write the mail")
                           : add_hook(job, record, bytes_of_string(SEND_MAIL), bytes_of_string("/"),
                                      bulk, fault);
    }
    return r;
}

static void tell(StoredJob *job, uint64_t id, Pb__State state) {
    Hooks hooks = hooks_of(job, state);
    Fault fault;

    if ((hooks.script.len > 0 || hooks.mails) && INSIST(add_hooks(job, id, &hooks, &fault)) != 0)
        journal_say(LOG_ERR, "job %" PRIu64 " has ended, but its hook or mail is lost: %s", id,
                    fault.message);
}

void hooks_add(StoredJob *job, uint64_t id) {
    tell(job, id, member_state(job, id));
}

void hooks_add_for_crash(StoredJob *service, Pb__State state) {
    tell(service, service->id, state);
}

/* Not "/" or the home, where a hook such as `rm -rf build` would find files that it never meant. */
ProtobufCBinaryData hooks_spare_directory(Arena *arena) {
    char path[PATH_MAX];

    mkdirat(state_folder_fd(), SPARE_DIRECTORY, 0500); /* if that fails, so does the hook */
    snprintf(path, sizeof(path), "%s/" SPARE_DIRECTORY, state_folder_name());
    return bytes_copy(arena, bytes_of_string(path));
}
