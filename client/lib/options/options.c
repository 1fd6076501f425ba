/* Giving options to a job that was just started, and checking that they go together. */
#include "lib/options/options.h"

#include "lib/connection/caller.h"
#include "lib/stored/batch.h"
#include "lib/stored/edit.h"

#define LABEL_SIZE 200

/* The state of a job that has been given options. */
typedef struct Options {
    phase_command command;
    bool finished;
    Trigger trigger;
    Pb__Exec schedule; /* that a put becomes, if it has a trigger */
} Options;

/* Even `git status` writes there, so a build that asks for its version would never rest. */
static const char *const vcs_folders[] = {".git", ".hg", ".jj", ".svn"};

static const Handler options_handler = {0};

/* ---- Refusing a job ---- */

static void fail_refused(phase_t *phase, Job *job) {
    callbacks_fail(phase, job, job->state);
}

static const Handler refused_handler = {.start = fail_refused};

/* It must not run without an option that it was meant to have. */
static int refuse(phase_t *phase, Job *job, const Fault *fault) {
    free(job->state);
    job->handler = NULL;
    Fault *kept = job_handle(phase, job, &refused_handler, sizeof(*kept));
    if (!kept)
        return -ENOMEM;
    *kept = phase->uncaught = *fault;
    outbox_draft(&phase->outbox, job->draft)->type = DRAFT_REFUSED;
    job->local = true;
    job->has_effect = false;
    if (!job->cancelled)
        list_append(&phase->outside.ticks, &job->in_drain);
    return -fault->number;
}

/* ---- Setting one ---- */

static phase_command command_of(const Pb__Job *spec) {
    switch (spec->kind_case) {
    case PB__JOB__KIND_EXEC:
        return PHASE_FOR_EXEC;
    case PB__JOB__KIND_PUT:
        return PHASE_FOR_PUT;
    case PB__JOB__KIND_LIST_JOBS:
        return PHASE_FOR_LIST;
    case PB__JOB__KIND_MANAGE:
        return spec->manage->filter ? PHASE_FOR_MANAGE : 0;
    case PB__JOB__KIND_QUEUE:
        return PHASE_FOR_QUEUE;
    default:
        return 0;
    }
}

static Options *add_options(phase_t *phase, Job *job, phase_command command) {
    if (!job)
        return NULL;
    Options *options =
        job_handle(phase, job, job->handler ? job->handler : &options_handler, sizeof(*options));
    if (!options)
        return NULL;
    options->command = command;
    options->trigger = TRIGGER_INIT;
    pb__exec__init(&options->schedule);
    job->has_options = phase->has_options = true;
    return options;
}

ProtobufCMessage *trigger_message(Trigger *trigger, Pb__Job__KindCase kind) {
    switch (kind) {
    case PB__JOB__KIND_TIMER:
        return &trigger->timer.base;
    case PB__JOB__KIND_WATCH:
        return &trigger->watch.base;
    case PB__JOB__KIND_CONNECT:
        return &trigger->connect.base;
    case PB__JOB__KIND_PID:
        return &trigger->pid.base;
    default:
        return &trigger->on.base;
    }
}

static int apply(Setting *setting) {
    const Option *option = setting->option;
    Trigger *trigger = setting->trigger;

    if (option->shown.flags & PHASE_OPTION_TRIGGER) {
        setting->is_further = trigger->chosen == option && option->shown.flags & PHASE_OPTION_LIST;
        if (trigger->chosen && !setting->is_further)
            return fault_set(&setting->fault, EINVAL,
                             "--%s after --%s: there can be only one trigger", option->shown.name,
                             trigger->chosen->shown.name);
        if (!*setting->text)
            return fault_set(&setting->fault, EINVAL, "the value of --%s is empty",
                             option->shown.name);
        trigger->chosen = option;
        if (!setting->is_further)
            trigger->text = setting->text;
    } else if (option->trigger == PB__JOB__KIND_WATCH) {
        trigger->watch_option = option->shown.name;
    }

    if (option->trigger)
        setting->message = trigger_message(trigger, option->trigger);
    else if (option->of_schedule)
        setting->message = &setting->schedule->base;
    else if (setting->spec->kind_case == PB__JOB__KIND_MANAGE)
        setting->message = &setting->spec->manage->filter->base;
    else
        setting->message = &setting->spec->timer->base; /* a union */
    return option->set ? option->set(setting) : option_set_field(setting);
}

int option_take(Setting *setting, phase_command command, const char *name, const char *text) {
    Fault *fault = &setting->fault;

    setting->option = option_find(name, command);
    setting->text = arena_copy_string(setting->arena, text ? text : "");
    if (!setting->text)
        return fault_system(fault, ENOMEM, "cannot take an option");
    if (!setting->option)
        return fault_set(fault, EINVAL, "unknown option --%.60s", name);
    if (!setting->option->shown.value != !text)
        return fault_set(fault, EINVAL, text ? "--%s takes no value" : "--%s needs a value", name);
    return apply(setting);
}

/* A job that has been refused keeps its first cause. */
static int find_options(phase_t *phase, phase_id id, Job **ret_job, Pb__Job **ret_spec) {
    int r = job_unsent(phase, id, ret_spec);
    if (r != 0)
        return r;
    Job *job = *ret_job = table_find(&phase->table, id);
    if (job->has_options)
        return ((Options *)job->state)->finished ? -EALREADY : 0;
    if (!command_of(*ret_spec))
        return -EINVAL;
    return add_options(phase, job, command_of(*ret_spec)) ? 0 : -ENOMEM;
}

int phase_set_option(phase_t *phase, phase_id id, const char *name, const char *text) {
    Setting setting = {0};
    Job *job;

    if (edit_is(phase, id))
        return edit_set_option(phase, id, name, text);
    int r = find_options(phase, id, &job, &setting.spec);
    if (r != 0)
        return r;
    Options *options = job->state;
    setting.trigger = &options->trigger;
    setting.schedule = &options->schedule;
    setting.arena = &phase->outbox.arena;
    r = option_take(&setting, options->command, name ? name : "", text);
    return r < 0 ? refuse(phase, job, &setting.fault) : 0;
}

phase_id phase_trigger(phase_t *phase, phase_callback *then, void *context) {
    Pb__Timer timer = PB__TIMER__INIT;

    if (handle_error(phase))
        return 0;
    job_inherit(phase, CALLER_DIRECTORY | CALLER_ZONE);
    Job *job = job_start(phase, PB__JOB__KIND_TIMER, &timer.base, then, context);
    Options *options = add_options(phase, job, PHASE_FOR_TRIGGER);
    Pb__Job *spec;
    if (options && job_unsent(phase, job_id(job), &spec) == 0)
        spec->timer = &options->trigger.timer; /* for phase_set_count() and phase_set_zone() */
    return job_id(job);
}

/* ---- Checking them together ---- */

static Pb__Job__KindCase kind_of(const Trigger *trigger) {
    return trigger->chosen ? trigger->chosen->trigger : PB__JOB__KIND__NOT_SET;
}

static bool repeats(const Trigger *trigger) {
    return trigger->chosen && trigger->chosen->shown.flags & PHASE_OPTION_REPEATS;
}

int trigger_finish(Trigger *trigger, Arena *arena, Fault *fault) {
    Pb__Timer__WhenCase when = trigger->timer.when_case;
    Pb__Watch *watch = &trigger->watch;

    if (trigger->watch_option && kind_of(trigger) != PB__JOB__KIND_WATCH)
        return fault_set(fault, EINVAL, "--%s needs --watch", trigger->watch_option);
    if (*trigger->timer.tz && when != PB__TIMER__WHEN_AT && when != PB__TIMER__WHEN_CRON)
        return fault_set(fault, EINVAL, "--tz needs --at or --cron");
    if (kind_of(trigger) != PB__JOB__KIND_WATCH)
        return 0;

    watch->recursive = !trigger->shallow;
    for (size_t i = 0; i < ARRAY_SIZE(vcs_folders) && !trigger->with_vcs; i++) {
        ProtobufCBinaryData pattern = bytes_of_string(vcs_folders[i]);
        field_append(&watch->base, field_named(&watch->base, "ignore"), &pattern, arena);
    }
    if (watch->n_ignore > LIMIT_WATCH_IGNORE)
        return fault_set(
            fault, EINVAL,
            "--ignore: there are more than %u patterns, with those for .git and the like",
            LIMIT_WATCH_IGNORE);
    return 0;
}

bool watch_drop_vcs(Pb__Watch *watch) {
    if (watch->n_ignore < ARRAY_SIZE(vcs_folders))
        return false;
    size_t own = watch->n_ignore - ARRAY_SIZE(vcs_folders);
    for (size_t i = 0; i < ARRAY_SIZE(vcs_folders); i++)
        if (!bytes_equal(watch->ignore[own + i], bytes_of_string(vcs_folders[i])))
            return false;
    watch->n_ignore = own;
    return true;
}

/* The job becomes the one that waits for the trigger. */
static int finish_wait(Pb__Job *spec, Trigger *trigger, Fault *fault) {
    if (!trigger->chosen)
        return fault_set(fault, EINVAL, "a trigger is needed, such as --in 5s");
    if (trigger->timer.count > 1 && !repeats(trigger))
        return fault_set(fault, EINVAL, "--%s fires once, so it takes no --count",
                         trigger->chosen->shown.name);

    ProtobufCMessage *kind = trigger_message(trigger, kind_of(trigger));
    if (trigger->timer.count > 0 && repeats(trigger))
        field_set(kind, field_named(kind, "count"), &(uint32_t){trigger->timer.count});
    /* To the daemon it is no command's trigger, so it would report them. */
    trigger->watch.has_editor_files_case = PB__WATCH__HAS_EDITOR_FILES_EDITOR_FILES;
    spec->kind_case = kind_of(trigger);
    spec->timer = (Pb__Timer *)kind; /* a union */
    if (spec->kind_case != PB__JOB__KIND_TIMER)
        spec->timer_from = 0;
    return 0;
}

static ProtobufCBinaryData label_of(const Trigger *trigger, Arena *arena) {
    bool names_zone = trigger->timer.when_case == PB__TIMER__WHEN_CRON && *trigger->timer.tz;
    char label[LABEL_SIZE];

    snprintf(label, sizeof(label), names_zone ? "%s %s (%s)" : "%s %s", trigger->chosen->shown.name,
             trigger->text, trigger->timer.tz);
    for (size_t i = 0; i < trigger->watch.n_paths; i++) {
        size_t used = strlen(label);
        snprintf(label + used, sizeof(label) - used, ", %.*s", BYTES_ARGS(trigger->watch.paths[i]));
    }
    return bytes_copy(arena, bytes_of_string(label));
}

int command_finish(Pb__Exec *exec, Trigger *trigger, Arena *arena, Fault *fault) {
    AUTO_BUFFER Buffer frame = {0};
    Pb__Job spec = PB__JOB__INIT;

    if (!repeats(trigger) && (exec->overlap || exec->now))
        return fault_set(fault, EINVAL, "%s needs --every, --cron, --watch or --on",
                         exec->now ? "--now" : "--overlap");
    if (exec->missed && kind_of(trigger) != PB__JOB__KIND_TIMER)
        return fault_set(fault, EINVAL, "--missed needs --in, --at, --every or --cron");
    if (trigger->timer.when_case == PB__TIMER__WHEN_EVERY_NS &&
        trigger->timer.every_ns < LIMIT_SHORTEST_PERIOD)
        return fault_set(fault, EINVAL, "--every: a command's period is at least 1ms");
    if (!trigger->chosen)
        return 0;

    spec.kind_case = kind_of(trigger);
    spec.timer = (Pb__Timer *)trigger_message(trigger, spec.kind_case); /* a union */
    int r = frame_put(&frame, &spec.base);
    if (r < 0)
        return fault_system(fault, -r, "cannot describe the trigger");
    exec->trigger = bytes_copy(arena, bytes_of_buffer(&frame));
    exec->trigger_label = label_of(trigger, arena);
    exec->repeats = repeats(trigger);
    exec->warns = exec->repeats && !exec->detach;
    return 0;
}

/* With a trigger, the job becomes a schedule, which takes over the name. */
static int finish_put(Pb__Job *spec, Options *options, Arena *arena, Fault *fault) {
    Pb__Exec *schedule = &options->schedule;
    Trigger *trigger = &options->trigger;
    Pb__Put *put = spec->put;

    if (put->on_failure.len + put->on_success.len > 0)
        put->hook_caller = caller_describe(true, arena);
    if (!trigger->chosen && (schedule->overlap || schedule->missed || schedule->now))
        return fault_set(fault, EINVAL, "--overlap, --missed and --now need --every or --cron");
    if (!trigger->chosen)
        return 0;
    if (put->delay_ns)
        return fault_set(fault, EINVAL, "--%s with --in: there can be only one trigger",
                         trigger->chosen->shown.name);

    schedule->put = put;
    schedule->detach = true;
    schedule->queue = (char *)(*put->queue ? put->queue : "default");
    schedule->name = put->name;
    schedule->replace = put->replace;
    put->name = "";
    put->replace = false;
    spec->kind_case = PB__JOB__KIND_EXEC;
    spec->exec = schedule;
    if (trigger->timer.when_case == PB__TIMER__WHEN_CRON && !*trigger->timer.tz)
        trigger->timer.tz = caller_zone(); /* such a schedule keeps nothing of its caller */
    return command_finish(schedule, trigger, arena, fault);
}

static int check_states(const Pb__Manage *manage, Fault *fault) {
    bool cancels = manage->action == PB__ACTION__ACTION_CANCEL;

    for (size_t i = 0; i < manage->filter->n_states; i++) {
        if ((manage->filter->states[i] < PB__STATE__STATE_OK) == cancels)
            continue;
        if (cancels)
            return fault_set(fault, EINVAL,
                             "--state: only jobs that have not ended can be cancelled");
        return fault_set(fault, EINVAL, "--state: only jobs that have ended can be %s",
                         manage->action == PB__ACTION__ACTION_RETRY ? "retried" : "removed");
    }
    return 0;
}

static int finish(Pb__Job *spec, Options *options, Arena *arena, Fault *fault) {
    Trigger *trigger = &options->trigger;

    if ((options->command == PHASE_FOR_EXEC && spec->exec->replace && !*spec->exec->name) ||
        (options->command == PHASE_FOR_PUT && spec->put->replace && !*spec->put->name))
        return fault_set(fault, EINVAL, "--replace needs --name");
    if (trigger_finish(trigger, arena, fault) < 0)
        return -fault->number;
    if (options->command == PHASE_FOR_TRIGGER)
        return finish_wait(spec, trigger, fault);
    if (options->command == PHASE_FOR_EXEC) {
        batch_choose_queue(spec->exec);
        return command_finish(spec->exec, trigger, arena, fault);
    }
    if (options->command == PHASE_FOR_MANAGE)
        return check_states(spec->manage, fault);
    if (options->command == PHASE_FOR_PUT)
        return finish_put(spec, options, arena, fault);
    if (options->command == PHASE_FOR_QUEUE && spec->queue->on_failure.len > 0)
        spec->queue->hook_caller = caller_describe(true, arena);
    return 0;
}

int phase_check_options(phase_t *phase, phase_id id) {
    Arena *arena = phase ? &phase->outbox.arena : NULL;
    Pb__Job *spec;
    Fault fault;
    Job *job;

    if (edit_is(phase, id)) /* it can be checked only against the job */
        return 0;
    int r = find_options(phase, id, &job, &spec);
    if (r != 0)
        return r;
    Options *options = job->state;
    options->finished = true;
    r = finish(spec, options, arena, &fault);
    phase->outbox.out_of_memory |= arena->failed;
    return r < 0 ? refuse(phase, job, &fault) : 0;
}

void options_finish_all(phase_t *phase) {
    phase->has_options = false;
    for (size_t i = 0; i < outbox_count(&phase->outbox); i++) {
        const Draft *draft = outbox_draft(&phase->outbox, i);
        const Job *job = draft->type == DRAFT_JOB ? table_find(&phase->table, draft->id) : NULL;
        if (job && job->has_options)
            phase_check_options(phase, job->id);
    }
}
