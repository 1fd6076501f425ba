#include "engine/jobs/arguments.h"

bool exec_appends_input(const Pb__Exec *exec) {
    for (size_t i = 0; exec->each && i < exec->n_argv; i++)
        if (placeholders_found(exec->argv[i], !exec->placeholders))
            return false;
    return exec->each;
}

ProtobufCBinaryData *arguments_of(const StoredJob *job, Arena *arena, size_t *ret_count) {
    const Pb__Exec *exec = job->spec->exec;
    Input input = stored_input(job);
    size_t count = 0;

    ProtobufCBinaryData *argv = arena_alloc(arena, (exec->n_argv + 1) * sizeof(*argv));
    for (; argv && count < exec->n_argv; count++) {
        ProtobufCBinaryData word = exec->argv[count];
        argv[count] =
            exec->each ? placeholders_expand(word, input, arena) : bytes_copy(arena, word);
    }
    if (argv && exec_appends_input(exec))
        argv[count++] = bytes_copy(arena, input.text);
    *ret_count = count;
    return argv;
}

ProtobufCBinaryData output_of(const StoredJob *job, Arena *arena) {
    const Pb__Exec *exec = job->spec->exec;

    if (exec->placeholders)
        return placeholders_expand(exec->output, stored_input(job), arena);
    return bytes_copy(arena, exec->output);
}
