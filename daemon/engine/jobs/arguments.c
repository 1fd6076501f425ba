#include "engine/jobs/arguments.h"

#include "engine/jobs/seen_files.h"

static bool is_for_a_file(const StoredJob *job) {
    return job->schedule && spec_is_per_file(job->spec);
}

static Input input_of(const StoredJob *job) {
    Input input = stored_input(job);
    return is_for_a_file(job) ? (Input){.text = input.text, .number = job->id} : input;
}

ProtobufCBinaryData *arguments_of(const StoredJob *job, Arena *arena, size_t *ret_count) {
    const Pb__Exec *exec = job->spec->exec;
    size_t count = 0;

    if (exec->each || is_for_a_file(job))
        return placeholders_command(exec->argv, exec->n_argv, input_of(job), arena, ret_count);
    ProtobufCBinaryData *argv = arena_alloc(arena, exec->n_argv * sizeof(*argv));
    for (; argv && count < exec->n_argv; count++)
        argv[count] = bytes_copy(arena, exec->argv[count]);
    *ret_count = count;
    return argv;
}

ProtobufCBinaryData output_of(const StoredJob *job, Arena *arena) {
    const Pb__Exec *exec = job->spec->exec;

    if (exec->placeholders || is_for_a_file(job))
        return placeholders_expand(exec->output, input_of(job), arena);
    return bytes_copy(arena, exec->output);
}
