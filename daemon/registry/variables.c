#include "registry/variables.h"

#include <inttypes.h>

#include "common/base64.h"
#include "common/buffer.h"
#include "registry/trigger.h"

/* A command that adds another must not pass on what fired itself. */
static const char *const of_triggers[] = {"PHASE_SCHEDULE", "PHASE_PATH", "PHASE_DATA",
                                          "PHASE_DATA_BASE64"};

static void print_firing(FILE *out, const Entry *entry, Arena *arena) {
    const Pb__Job *trigger = trigger_spec(entry_spec(entry), arena);
    ProtobufCBinaryData firing = entry->progress.schedule ? entry->input : entry->progress.firing;

    if (entry->progress.schedule)
        fprintf(out, "PHASE_SCHEDULE=%" PRIu64 "%c", entry->progress.schedule, '\0');
    if (!trigger ||
        (trigger->kind_case != PB__JOB__KIND_WATCH && trigger->kind_case != PB__JOB__KIND_ON))
        return;

    if (trigger->kind_case == PB__JOB__KIND_WATCH) {
        fprintf(out, "PHASE_PATH=%.*s", BYTES_ARGS(firing.len ? firing : trigger->watch->path));
    } else if (firing.len > 0 && memchr(firing.data, '\0', firing.len)) {
        fputs("PHASE_DATA_BASE64=", out);
        base64_print(out, firing.data, firing.len);
    } else {
        fprintf(out, "PHASE_DATA=%.*s", BYTES_ARGS(firing));
    }
    fputc('\0', out);
}

static bool is_set(const Pb__Start *start, const char *name) {
    size_t length = strlen(name);
    for (size_t i = 0; i < start->n_variables; i++)
        if (start->variables[i].len > length && start->variables[i].data[length] == '=' &&
            memcmp(start->variables[i].data, name, length) == 0)
            return true;
    return false;
}

/* With no memory, open_memstream() would drop text and report no error. */
static ssize_t collect(void *buffer, const char *bytes, size_t size) {
    return buffer_append(buffer, bytes, size) < 0 ? 0 : (ssize_t)size;
}

int variables_fill(const Entry *entry, Pb__Start *start, Arena *arena) {
    Buffer printed = {0};

    FILE *out = fopencookie(&printed, "w", (cookie_io_functions_t){.write = collect});
    if (!out)
        return -ENOMEM;
    fprintf(out, "PHASE_JOB=%" PRIu64 "%cPHASE_ATTEMPT=%u%cPHASE_SLOT=%u%c", entry->id, '\0',
            start->attempt->number, '\0', entry->slot, '\0');
    if (spec_has_trigger(entry_spec(entry)))
        print_firing(out, entry, arena);
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    size_t size = buffer_size(&printed);
    const char *text = failed ? NULL : arena_copy(arena, buffer_data(&printed), size);
    buffer_free(&printed);

    start->variables =
        arena_alloc(arena, (3 + ARRAY_SIZE(of_triggers)) * sizeof(*start->variables));
    if (!text || !start->variables)
        return -ENOMEM;
    for (const char *next = text; next < text + size; next += strlen(next) + 1)
        start->variables[start->n_variables++] = bytes_of_string(next);
    for (size_t i = 0; i < ARRAY_SIZE(of_triggers); i++)
        if (!is_set(start, of_triggers[i]))
            start->variables[start->n_variables++] = bytes_of_string(of_triggers[i]);
    return 0;
}
