#include "lib/options/amend.h"

typedef struct Amending {
    Pb__Exec *exec;
    Trigger trigger;
    bool touches_trigger;
    Arena *arena;
} Amending;

static bool is_trigger(const Option *option) {
    return option && option->shown.flags & PHASE_OPTION_TRIGGER;
}

/* field_append() takes only lists that it has made. */
static void own_lists(ProtobufCMessage *message, Arena *arena) {
    FIELD_EACH(field, message->descriptor) {
        size_t count = field_is_repeated(field) ? field_count(message, field) : 0;
        if (count == 0)
            continue;
        const char *values = field_value(message, field, 0);
        *(size_t *)((char *)message + field->quantifier_offset) = 0;
        for (size_t i = 0; i < count; i++)
            field_append(message, field, values + i * field_value_size(field), arena);
    }
}

/* ---- The trigger that it has ---- */

/* NULL for one that only the protocol can describe. */
static const Option *option_of(const Pb__Job *stored) {
    const ProtobufCMessage *kind = &stored->timer->base; /* a union */
    const phase_option *row;

    for (size_t i = 0; (row = phase_option_at(i)); i++) {
        const Option *option = CONTAINER_OF(row, Option, shown);
        if (is_trigger(option) && option->trigger == stored->kind_case &&
            field_present(kind, field_named(kind, option->field), false))
            return option;
    }
    return NULL;
}

static void load_watch(Trigger *trigger, const Pb__Watch *watch, Arena *arena) {
    trigger->watch = *watch;
    trigger->with_vcs = !watch_drop_vcs(&trigger->watch);
    trigger->shallow = !watch->recursive;
    own_lists(&trigger->watch.base, arena);
}

/* The value as it was typed, which the label has after the option's name. */
static const char *text_of(const Pb__Exec *exec, const Pb__Job *stored) {
    const char *space =
        exec->trigger_label.len ? strchr((char *)exec->trigger_label.data, ' ') : NULL;

    if (stored->kind_case == PB__JOB__KIND_TIMER &&
        stored->timer->when_case == PB__TIMER__WHEN_CRON)
        return stored->timer->cron;
    if (stored->kind_case == PB__JOB__KIND_WATCH && stored->watch->path.len > 0)
        return (const char *)stored->watch->path.data;
    return space ? space + 1 : "";
}

static void keep_trigger(Amending *amending, const Pb__Job *stored) {
    Trigger *trigger = &amending->trigger;
    const ProtobufCMessage *kind = &stored->timer->base; /* a union */

    trigger->chosen = option_of(stored);
    trigger->text = text_of(amending->exec, stored);
    if (stored->kind_case == PB__JOB__KIND_WATCH)
        load_watch(trigger, stored->watch, amending->arena);
    else if (trigger->chosen)
        memcpy(trigger_message(trigger, stored->kind_case), kind, kind->descriptor->sizeof_message);
}

/* The settings of the old one that the new one can use stay. */
static void replace_trigger(Amending *amending, const Pb__Job *stored, const Option *next) {
    bool has_zone = strcmp(next->field, "at") == 0 || strcmp(next->field, "cron") == 0;

    if (next->trigger != PB__JOB__KIND_TIMER)
        amending->exec->missed = 0;
    if (stored->kind_case == PB__JOB__KIND_TIMER && has_zone)
        amending->trigger.timer.tz = stored->timer->tz;
    if (stored->kind_case == PB__JOB__KIND_WATCH && next->trigger == PB__JOB__KIND_WATCH)
        load_watch(&amending->trigger, stored->watch, amending->arena);
}

static void load_trigger(Amending *amending, const Amendment *amendments, size_t count) {
    ProtobufCBinaryData frame = amending->exec->trigger;
    const Pb__Job *stored;

    if (frames_next(&frame, &pb__job__descriptor, amending->arena, &stored) < 0)
        return;
    for (size_t i = 0; i < count; i++) {
        const Option *option = option_find(amendments[i].name, PHASE_FOR_EXEC);
        if (is_trigger(option)) {
            replace_trigger(amending, stored, option);
            return;
        }
    }
    keep_trigger(amending, stored);
}

/* ---- Taking options away ---- */

static void reset_field(ProtobufCMessage *message, const Field *field) {
    static const ProtobufCBinaryData zeros;
    const char *empty = "";

    if (field_is_repeated(field)) {
        *(size_t *)((char *)message + field->quantifier_offset) = 0;
        return;
    }
    field_set(message, field, field_form(field) == FORM_STRING ? (const void *)&empty : &zeros);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)((char *)message + field->quantifier_offset) = 0;
}

/* `name` ends at its "=", if it has one. Whether there was such a variable. */
static bool drop_variable(Pb__Exec *exec, const char *name) {
    size_t length = strcspn(name, "="), before = exec->n_env;

    exec->n_env = 0;
    for (size_t i = 0; i < before; i++) {
        ProtobufCBinaryData variable = exec->env[i];
        if (variable.len <= length || variable.data[length] != '=' ||
            memcmp(variable.data, name, length) != 0)
            exec->env[exec->n_env++] = variable;
    }
    return exec->n_env < before;
}

static int unset_trigger(Amending *amending, const Option *option, Fault *fault) {
    if (option != amending->trigger.chosen)
        return fault_set(fault, EINVAL, "--unset: the job's trigger is not --%s",
                         option->shown.name);
    amending->trigger = TRIGGER_INIT;
    amending->exec->trigger = amending->exec->trigger_label = bytes_of(NULL, 0);
    amending->exec->repeats = amending->exec->now = false;
    amending->exec->overlap = 0;
    amending->exec->missed = 0;
    return 0;
}

static int unset(Amending *amending, const char *text, Fault *fault) {
    const char *name = text + strspn(text, "-");
    const Option *option = option_find(name, PHASE_FOR_EXEC);
    Trigger *trigger = &amending->trigger;

    if (strncmp(name, "env=", strlen("env=")) == 0) {
        name += strlen("env=");
        if (drop_variable(amending->exec, name))
            return 0;
        return fault_set(fault, EINVAL, "--unset: the job has no --env for \"%.60s\"", name);
    }
    if (strcmp(name, "stdin") == 0) {
        amending->exec->stdin = bytes_of(NULL, 0);
        return 0;
    }
    if (!option)
        return fault_set(fault, EINVAL, "--unset: \"%.60s\" is not an option of a job", text);
    amending->touches_trigger |= option->trigger != 0;
    if (is_trigger(option))
        return unset_trigger(amending, option, fault);

    ProtobufCMessage *message =
        option->trigger ? trigger_message(trigger, option->trigger) : &amending->exec->base;
    if (option->set == option_set_depth)
        trigger->shallow = false;
    else if (option->set == option_set_vcs)
        trigger->with_vcs = false;
    else
        reset_field(message, field_named(message, option->field));
    return 0;
}

/* ---- Giving them ---- */

static int set(Amending *amending, Amendment amendment, Fault *fault) {
    Pb__Job spec = PB__JOB__INIT;
    Setting setting = {.spec = &spec, .trigger = &amending->trigger, .arena = amending->arena};

    spec.kind_case = PB__JOB__KIND_EXEC;
    spec.exec = amending->exec;
    if (strcmp(amendment.name, "replace") == 0)
        return fault_set(fault, EINVAL,
                         "--replace is for add; an edit takes only a name that is free");
    if (strcmp(amendment.name, "env") == 0 && amendment.text)
        drop_variable(amending->exec, amendment.text);
    if (option_take(&setting, PHASE_FOR_EXEC, amendment.name, amendment.text) < 0) {
        *fault = setting.fault;
        return -fault->number;
    }
    amending->touches_trigger |= setting.option->trigger != 0;
    return 0;
}

static int finish(Amending *amending, Fault *fault) {
    Pb__Exec finished = *amending->exec;

    if (!amending->trigger.chosen && finished.trigger.len > 0 && !amending->touches_trigger)
        return 0;
    if (trigger_finish(&amending->trigger, amending->arena, fault) < 0 ||
        command_finish(&finished, &amending->trigger, amending->arena, fault) < 0)
        return -fault->number;
    if (amending->touches_trigger) /* else it stays the same to the byte, and keeps its rhythm */
        *amending->exec = finished;
    return 0;
}

int options_amend(Pb__Exec *exec, const Amendment *amendments, size_t count, Arena *arena,
                  Fault *fault) {
    Amending amending = {.exec = exec, .trigger = TRIGGER_INIT, .arena = arena};
    int r = 0;

    own_lists(&exec->base, arena);
    load_trigger(&amending, amendments, count);
    for (size_t i = 0; r == 0 && i < count; i++)
        if (strcmp(amendments[i].name, UNSET_OPTION) == 0)
            r = unset(&amending, amendments[i].text ? amendments[i].text : "", fault);
    for (size_t i = 0; r == 0 && i < count; i++)
        if (strcmp(amendments[i].name, UNSET_OPTION) != 0)
            r = set(&amending, amendments[i], fault);
    if (r == 0)
        r = finish(&amending, fault);
    return arena->failed ? fault_system(fault, ENOMEM, "cannot take the options") : r;
}
