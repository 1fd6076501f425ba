#include "lib/options/dump.h"

#include <inttypes.h>

#include "common/duration.h"
#include "common/size.h"

typedef struct Dump {
    const Pb__Exec *exec;
    Pb__Job *trigger; /* or NULL */
    bool with_vcs;
    Arena *arena;
    OptionVisitor *visit;
    void *context;
} Dump;

ProtobufCBinaryData options_dump_duration(uint64_t ns, Arena *arena) {
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"d", 86400 * NS_PER_S},
                 {"h", 3600 * NS_PER_S},
                 {"m", 60 * NS_PER_S},
                 {"s", NS_PER_S},
                 {"ms", NS_PER_MS},
                 {"us", 1000},
                 {"ns", 1}};
    char text[64] = "0s";
    size_t length = 0;

    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (ns >= units[i].ns)
            length += (size_t)snprintf(text + length, sizeof(text) - length, "%" PRIu64 "%s",
                                       ns / units[i].ns, units[i].name);
        ns %= units[i].ns;
    }
    return bytes_copy(arena, bytes_of_string(text));
}

/* The label has a trigger's duration as it was typed. */
static ProtobufCBinaryData duration_text(const Dump *dump, const Option *option, uint64_t ns) {
    ProtobufCBinaryData label = dump->exec->trigger_label;
    const char *space = label.len > 0 ? strchr((const char *)label.data, ' ') : NULL;
    uint64_t typed;
    Fault fault;

    if (option->shown.flags & PHASE_OPTION_TRIGGER && space &&
        duration_parse(space + 1, &typed, &fault) == 0 && typed == ns)
        return bytes_of_string(space + 1);
    return options_dump_duration(ns, dump->arena);
}

static ProtobufCBinaryData value_text(const Dump *dump, const Option *option, const Field *field,
                                      const void *value) {
    char text[sizeof(EnumName)];

    if (option->set == option_set_memory)
        return bytes_copy(dump->arena, bytes_of_string(size_format_exact(dump->exec->memory).text));
    switch (field_form(field)) {
    case FORM_STRING:
    case FORM_BYTES:
        return value_bytes(field, value);
    case FORM_DURATION:
        return duration_text(dump, option, value_integer(field, value));
    case FORM_ENUM:
        snprintf(text, sizeof(text), "%s",
                 enum_name(field->descriptor, (int)value_integer(field, value)).text);
        break;
    default:
        snprintf(text, sizeof(text), "%" PRId64, (int64_t)value_integer(field, value));
    }
    return bytes_copy(dump->arena, bytes_of_string(text));
}

static void dump_field(const Dump *dump, const Option *option, const ProtobufCMessage *message) {
    const Field *field = field_named(message, option->field);
    size_t count = field_count(message, field);

    if (count == 0 || !field_present(message, field, false))
        return;
    if (field_form(field) == FORM_BOOL) {
        if ((value_integer(field, field_value(message, field, 0)) != 0) != option->clears)
            dump->visit(option, NULL, 0, dump->context);
        return;
    }
    ProtobufCBinaryData *values = arena_alloc(dump->arena, count * sizeof(*values));
    for (size_t i = 0; values && i < count; i++)
        values[i] = value_text(dump, option, field, field_value(message, field, i));
    if (!dump->arena->failed)
        dump->visit(option, values, count, dump->context);
}

static void dump_paths(const Dump *dump, const Option *option, const Pb__Watch *watch) {
    ProtobufCBinaryData *paths = arena_alloc(dump->arena, (watch->n_paths + 1) * sizeof(*paths));
    if (!paths)
        return;
    paths[0] = watch->path;
    for (size_t i = 0; i < watch->n_paths; i++)
        paths[i + 1] = watch->paths[i];
    dump->visit(option, paths, watch->n_paths + 1, dump->context);
}

static void dump_option(const Dump *dump, const Option *option) {
    const Pb__Job *trigger = dump->trigger;

    if (option->trigger && (!trigger || trigger->kind_case != option->trigger))
        return;
    if (option->trigger && option->set == option_set_watch)
        dump_paths(dump, option, trigger->watch);
    else if (option->field)
        dump_field(dump, option, option->trigger ? &trigger->timer->base : &dump->exec->base);
    else if ((option->set == option_set_vcs && dump->with_vcs) ||
             (option->set == option_set_depth && option->trigger && option->clears &&
              !trigger->watch->recursive))
        dump->visit(option, NULL, 0, dump->context);
}

int options_dump_command(const Pb__Exec *exec, Arena *arena, OptionVisitor *visit, void *context) {
    Dump dump = {.exec = exec, .arena = arena, .visit = visit, .context = context};
    ProtobufCBinaryData frame = exec->trigger;
    const phase_option *shown;

    int r = frame.len > 0 ? frames_next(&frame, &pb__job__descriptor, arena, &dump.trigger) : 0;
    if (r < 0)
        return r;
    if (dump.trigger && dump.trigger->kind_case == PB__JOB__KIND_WATCH)
        dump.with_vcs = !watch_drop_vcs(dump.trigger->watch);
    for (size_t i = 0; (shown = phase_option_at(i)); i++)
        if (shown->commands & PHASE_FOR_EXEC)
            dump_option(&dump, option_find(shown->name, PHASE_FOR_EXEC));
    return arena->failed ? -ENOMEM : 0;
}
