#include "engine/commands/variables.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base64.h"
#include "engine/commands/assignment.h"
#include "engine/jobs/trigger.h"

enum {
    MOST_VARIABLES = 16
};

PRINTF(3)
static void add(Pb__Start *start, Arena *arena, const char *format, ...) {
    va_list arguments;
    char *text;

    assert(start->n_variables < MOST_VARIABLES);
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (size < 0) {
        arena->failed = true;
        return;
    }
    start->variables[start->n_variables++] = bytes_copy(arena, bytes_of(text, (size_t)size));
    free(text);
}

static void add_base64(Pb__Start *start, Arena *arena, const char *name, ProtobufCBinaryData data) {
    size_t size = 4 * howmany(data.len, 3) + 1;
    char *text = arena_alloc(arena, size);

    FILE *out = text ? fmemopen(text, size, "w") : NULL;
    if (!out) {
        arena->failed = true;
        return;
    }
    base64_print(out, data.data, data.len);
    fclose(out);
    add(start, arena, "%s=%s", name, text);
}

/* A bare name unsets a variable: a command that adds another must not pass on what fired itself. */
static void add_firing(const StoredJob *job, Pb__Start *start, Arena *arena) {
    const Pb__Job *trigger = job->spec->trigger;
    ProtobufCBinaryData firing = job->trigger ? job->trigger->firing : stored_input(job).text;
    bool is_watch = trigger && trigger->kind_case == PB__JOB__KIND_WATCH;
    bool is_event = trigger && trigger->kind_case == PB__JOB__KIND_ON;
    bool is_binary = firing.len > 0 && memchr(firing.data, '\0', firing.len);

    if (job->schedule)
        add(start, arena, "PHASE_SCHEDULE=%" PRIu64, job->schedule);
    else
        add(start, arena, "PHASE_SCHEDULE");
    if (is_watch)
        add(start, arena, "PHASE_PATH=%.*s",
            BYTES_ARGS(firing.len ? firing : trigger->watch->path));
    else
        add(start, arena, "PHASE_PATH");
    if (is_event && !is_binary)
        add(start, arena, "PHASE_DATA=%.*s", BYTES_ARGS(firing));
    else
        add(start, arena, "PHASE_DATA");
    if (is_event && is_binary)
        add_base64(start, arena, "PHASE_DATA_BASE64", firing);
    else
        add(start, arena, "PHASE_DATA_BASE64");
}

int variables_fill(const Command *command, Pb__Start *start, Arena *arena) {
    const StoredJob *job = &command->job;

    start->variables = arena_alloc(arena, MOST_VARIABLES * sizeof(*start->variables));
    if (!start->variables)
        return -ENOMEM;
    add(start, arena, "PHASE_JOB=%" PRIu64, job->id);
    add(start, arena, "PHASE_ATTEMPT=%u", job->attempts + 1);
    add(start, arena, "PHASE_SLOT=%u", command->running.slot);
    add_firing(job, start, arena);
    ProtobufCBinaryData assigned = assignment_of(stored_engine(job), job->id);
    if (assigned.len > 0)
        add(start, arena, "%.*s", BYTES_ARGS(assigned));
    return arena->failed ? -ENOMEM : 0;
}
