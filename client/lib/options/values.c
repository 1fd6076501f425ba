/* From an option's text to the value of its field. */
#include <ctype.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/duration.h"
#include "common/size.h"
#include "common/wildcard.h"
#include "lib/options/options.h"

#define SPACES " \t\r\n"

static int read_integer(Setting *setting, int64_t *ret) {
    const Option *option = setting->option;
    char *end;

    *ret = strtoll(setting->text, &end, 10);
    if (end > setting->text && !end[strspn(end, SPACES)] && *ret >= option->least &&
        *ret <= option->most)
        return 0;
    return fault_set(&setting->fault, EINVAL,
                     "--%s needs a whole number from %" PRId64 " to %" PRId64 ", not \"%.60s\"",
                     option->shown.name, option->least, option->most, setting->text);
}

static int read_duration(Setting *setting, const char *text, uint64_t *ret) {
    const char *name = setting->option->shown.name;
    Fault *fault = &setting->fault;

    if (duration_parse(text, ret, fault) < 0)
        return fault_set(fault, EINVAL, "--%s: %s", name, fault->message);
    if (*ret == 0 && setting->option->least > 0)
        return fault_set(fault, EINVAL, "--%s must be longer than zero", name);
    return 0;
}

static int read_choice(Setting *setting, const Field *field, const char *text, int *ret) {
    const ProtobufCEnumDescriptor *type = field->descriptor;
    char choices[256] = "";

    for (int value = (int)setting->option->least; value < (int)type->n_values; value++) {
        EnumName name = enum_name(type, value);
        size_t used = strlen(choices);
        *ret = value;
        if (strcasecmp(text, name.text) == 0)
            return 0;
        snprintf(choices + used, sizeof(choices) - used, "%s%s", used ? ", " : "", name.text);
    }
    return fault_set(&setting->fault, EINVAL, "--%s: \"%.60s\" is not one of: %s",
                     setting->option->shown.name, text, choices);
}

static int store(Setting *setting, const Field *field, const void *value) {
    if (!field_is_repeated(field))
        field_set(setting->message, field, value);
    else if (field_append(setting->message, field, value, setting->arena) < 0)
        return fault_system(&setting->fault, ENOMEM, "cannot take --%s",
                            setting->option->shown.name);
    return 0;
}

int option_set_field(Setting *setting) {
    const Field *field = field_named(setting->message, setting->option->field);
    union {
        int choice;
        int32_t narrow;
        int64_t wide;
        uint64_t duration;
        const char *string;
        ProtobufCBinaryData bytes;
    } value = {0};
    int r = 0;

    switch (field_form(field)) {
    case FORM_BOOL:
        value.choice = !setting->option->clears;
        break;
    case FORM_DURATION:
        r = read_duration(setting, setting->text, &value.duration);
        break;
    case FORM_ENUM:
        r = read_choice(setting, field, setting->text, &value.choice);
        break;
    case FORM_STRING:
    case FORM_BYTES:
        /* As an unset shell variable gives. It would mean "any" or "none". */
        if (!*setting->text && !setting->option->may_be_empty)
            return fault_set(&setting->fault, EINVAL, "the value of --%s is empty",
                             setting->option->shown.name);
        if (field_form(field) == FORM_STRING)
            value.string = setting->text;
        else
            value.bytes = bytes_of_string(setting->text);
        break;
    default:
        r = read_integer(setting, &value.wide);
        if (field_value_size(field) == sizeof(value.narrow))
            value.narrow = (int32_t)value.wide;
    }
    return r < 0 ? r : store(setting, field, &value);
}

int option_set_memory(Setting *setting) {
    Fault cause;

    if (size_parse(setting->text, &setting->spec->exec->memory, &cause) < 0)
        return fault_set(&setting->fault, EINVAL, "--memory: %s", cause.message);
    return 0;
}

/* ---- Triggers ---- */

int option_set_port(Setting *setting) {
    Pb__Connect *connect = &setting->trigger->connect;

    connect->retry = true;
    field_set(&connect->base, field_named(&connect->base, "count"), &(uint32_t){1});
    return option_set_field(setting);
}

/* The daemon would find it too, but only after an add has returned. */
int option_set_watch(Setting *setting) {
    const char *cause = wildcard_check_path(setting->text, strlen(setting->text));

    if (cause)
        return fault_set(&setting->fault, EINVAL, "--watch %.200s: %s", setting->text, cause);
    if (setting->is_further) {
        ProtobufCBinaryData path = bytes_of_string(setting->text);
        return store(setting, field_named(setting->message, "paths"), &path);
    }
    setting->trigger->watch.n_paths = 0; /* an edit replaces them all */
    return option_set_field(setting);
}

int option_set_depth(Setting *setting) {
    setting->trigger->shallow = setting->option->clears;
    return 0;
}

int option_set_vcs(Setting *setting) {
    setting->trigger->with_vcs = true;
    return 0;
}

int option_set_wait_timeout(Setting *setting) {
    setting->message = &setting->spec->base;
    setting->spec->timeout_from = setting->spec->timer_from;
    return option_set_field(setting);
}

/* ---- Listings and queues ---- */

/* Names with commas between them. */
int option_set_states(Setting *setting) {
    const Field *field = field_named(setting->message, setting->option->field);
    char *rest = (char *)setting->text;
    const char *name = strtok_r(NULL, "," SPACES, &rest);
    int state;

    do {
        if (name && strcasecmp(name, "canceled") == 0)
            name = "cancelled";
        if (read_choice(setting, field, name ? name : "", &state) < 0 ||
            store(setting, field, &state) < 0)
            return -setting->fault.number;
    } while ((name = strtok_r(NULL, "," SPACES, &rest)));
    return 0;
}

int option_set_failed(Setting *setting) {
    static const int states[] = {PB__STATE__STATE_FAILED, PB__STATE__STATE_TIMEOUT,
                                 PB__STATE__STATE_INTERRUPTED};
    const Field *field = field_named(setting->message, setting->option->field);
    int r = 0;

    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(states); i++)
        r = store(setting, field, &states[i]);
    return r;
}

int option_set_since(Setting *setting) {
    uint64_t now = clock_read(CLOCK_REALTIME), ago;

    int r = read_duration(setting, setting->text, &ago);
    if (r != 0)
        return r;
    uint64_t since = now - MIN(ago, now);
    return store(setting, field_named(setting->message, setting->option->field), &since);
}

/* "10/s", "5/2m" or "none". */
int option_set_rate(Setting *setting) {
    Pb__QueueChange *change = setting->spec->queue;
    char *slash, period[64];

    change->has_rate_case = PB__QUEUE_CHANGE__HAS_RATE_RATE;
    change->rate = 0;
    if (strcasecmp(setting->text, "none") == 0)
        return 0;

    long long starts = strtoll(setting->text, &slash, 10);
    slash += strspn(slash, " ");
    if (*slash != '/' || starts < 1 || starts > UINT32_MAX || strlen(slash) >= sizeof(period))
        return fault_set(&setting->fault, EINVAL,
                         "--rate needs a form such as 10/s, 5/2m or none, not \"%.60s\"",
                         setting->text);
    const char *rest = slash + 1 + strspn(slash + 1, " ");
    snprintf(period, sizeof(period), "%s%s", isalpha((uint8_t)*rest) ? "1" : "", rest);
    change->rate = (uint32_t)starts;
    return read_duration(setting, period, &change->period_ns);
}

int option_set_paused(Setting *setting) {
    const Pb__QueueChange *change = setting->spec->queue;

    if (change->has_paused_case && change->paused == setting->option->clears)
        return fault_set(&setting->fault, EINVAL, "--pause and --resume contradict each other");
    return option_set_field(setting);
}

int option_set_slurm(Setting *setting) {
    Pb__QueueChange *change = setting->spec->queue;

    if (change->has_slurm_case && change->slurm == setting->option->clears)
        return fault_set(&setting->fault, EINVAL, "--slurm and --local contradict each other");
    change->has_slurm_case = PB__QUEUE_CHANGE__HAS_SLURM_SLURM;
    change->slurm = !setting->option->clears;
    change->srun_arguments = bytes_of_string(setting->text);
    return 0;
}

int phase_parse_duration(const char *text, int64_t *ret_ns) {
    uint64_t ns;
    Fault fault;

    if (!text || duration_parse(text, &ns, &fault) < 0 || ns > INT64_MAX)
        return -EINVAL;
    *ret_ns = (int64_t)ns;
    return 0;
}
