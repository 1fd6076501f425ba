#include "lib/stored/edit.h"

phase_id phase_exec(phase_t *phase, const char *const argv[], phase_callback *then, void *context) {
    Pb__Exec exec = PB__EXEC__INIT;

    if (handle_error(phase))
        return 0;
    job_inherit(phase, CALLER_DIRECTORY | CALLER_UMASK | CALLER_ZONE | CALLER_ENVIRONMENT);
    exec.argv = job_strings(phase, argv, &exec.n_argv);
    Job *job = job_start(phase, PB__JOB__KIND_EXEC, &exec.base, then, context);
    if (job)
        job->has_effect = job->runs_long = true;
    return job_id(job);
}

int phase_set_detached(phase_t *phase, phase_id id) {
    protobuf_c_boolean detach = true;
    int r = job_set(phase, id, "detach", &detach);
    if (r != 0)
        return r;
    Job *job = table_find(&phase->table, id);
    job->runs_long = false;
    job->handler = NULL; /* a batch's, which would follow its commands */
    return 0;
}

int phase_set_name(phase_t *phase, phase_id id, const char *name, bool replace) {
    protobuf_c_boolean flag = replace;
    char *copy = job_text(phase, name);
    int r = job_set(phase, id, "replace", &flag);
    return replace && r != 0 ? r : job_set(phase, id, "name", &copy);
}

int phase_set_queue(phase_t *phase, phase_id id, const char *queue) {
    char *copy = job_text(phase, queue);
    return job_set(phase, id, "queue", &copy);
}

int phase_set_priority(phase_t *phase, phase_id id, int32_t priority) {
    return job_set(phase, id, "priority", &priority);
}

int phase_set_retries(phase_t *phase, phase_id id, uint32_t retries, int64_t backoff) {
    int r = job_set(phase, id, "backoff_ns", &backoff);
    return r != 0 ? r : job_set(phase, id, "retry", &retries);
}

int phase_set_attempt_timeout(phase_t *phase, phase_id id, int64_t timeout) {
    return job_set(phase, id, "timeout_ns", &timeout);
}

int phase_set_stdin(phase_t *phase, phase_id id, const void *data, size_t size) {
    if (edit_is(phase, id))
        return edit_set_stdin(phase, id, data, size);
    ProtobufCBinaryData copy = job_bytes(phase, data, size, LIMIT_STDIN);
    return job_set(phase, id, "stdin", &copy);
}

int phase_set_output(phase_t *phase, phase_id id, const char *path) {
    ProtobufCBinaryData copy = job_bytes(phase, path, path ? strlen(path) : 0, PATH_MAX);
    return job_set(phase, id, "output", &copy);
}

int phase_set_after(phase_t *phase, phase_id id, const char *stored, bool whatever_its_result) {
    Pb__Job *spec;

    int r = job_unsent_exec_or_put(phase, id, &spec);
    if (r != 0)
        return r;

    ProtobufCMessage *kind = &spec->exec->base; /* a union */
    const Field *list = field_named(kind, whatever_its_result ? "after_any" : "after");
    char *copy = job_text(phase, stored);
    return field_append(kind, list, &copy, &phase->outbox.arena);
}

int phase_set_streams(phase_t *phase, phase_id id, const int fds[3], bool fresh_input) {
    int passed[STDERR_FILENO + 1];
    unsigned count = 0, streams = 0;
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, id, PB__JOB__KIND_EXEC, &spec);
    if (r != 0)
        return r;
    if (id != phase->last_id || spec->descriptors > 0) /* descriptors wait in their jobs' order */
        return -EALREADY;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fds[stream] >= 0) {
            streams |= 1U << stream;
            passed[count++] = fds[stream];
        }
    }
    if (count == 0)
        return 0;
    FdList *fd_list = fd_list_new(passed, count);
    if (!fd_list)
        return -errno;
    spec->exec->streams = streams;
    spec->exec->fresh_stdin = fresh_input;
    job_attach(phase, id, fd_list);
    return 0;
}
