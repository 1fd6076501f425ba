#include "engine/jobs/arguments.h"

ProtobufCBinaryData *arguments_of(const StoredJob *job, Arena *arena, size_t *ret_count) {
    const Pb__Exec *exec = job->spec->exec;
    size_t count = 0;

    if (exec->each)
        return placeholders_command(exec->argv, exec->n_argv, stored_input(job), arena, ret_count);
    ProtobufCBinaryData *argv = arena_alloc(arena, exec->n_argv * sizeof(*argv));
    for (; argv && count < exec->n_argv; count++)
        argv[count] = bytes_copy(arena, exec->argv[count]);
    *ret_count = count;
    return argv;
}

ProtobufCBinaryData output_of(const StoredJob *job, Arena *arena) {
    const Pb__Exec *exec = job->spec->exec;

    if (exec->placeholders)
        return placeholders_expand(exec->output, stored_input(job), arena);
    return bytes_copy(arena, exec->output);
}
