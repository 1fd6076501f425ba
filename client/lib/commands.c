#include "lib/handle.h"
#include "proto/limits.h"

phase_id phase_exec(phase_t *phase, const char *const argv[], phase_callback *then, void *context) {
    Pb__Exec exec = PB__EXEC__INIT;

    if (handle_error(phase))
        return 0;
    job_introduce(phase, CALLER_DIRECTORY | CALLER_UMASK | CALLER_ENVIRONMENT);
    exec.argv = job_strings(phase, argv, &exec.n_argv);
    Record *record = job_start(phase, PB__JOB__KIND_EXEC, &exec.base, then, context);
    if (record)
        record->has_effect = record->runs_long = true;
    return job_id(record);
}

phase_id phase_await(phase_t *phase, const char *stored, phase_callback *then, void *context) {
    Pb__Await await = PB__AWAIT__INIT;

    await.target_case = PB__AWAIT__TARGET_JOB;
    await.job = job_text(phase, stored);
    return job_id(job_start(phase, PB__JOB__KIND_AWAIT, &await.base, then, context));
}

int phase_set_detached(phase_t *phase, phase_id job) {
    protobuf_c_boolean detach = true;
    int r = job_set(phase, job, "detach", &detach, sizeof(detach));
    if (r == 0)
        table_find(&phase->table, job)->runs_long = false;
    return r;
}

int phase_set_name(phase_t *phase, phase_id job, const char *name, bool replace) {
    protobuf_c_boolean flag = replace;
    char *copy = job_text(phase, name);
    int r = job_set(phase, job, "replace", &flag, sizeof(flag));
    return replace && r != 0 ? r : job_set(phase, job, "name", &copy, sizeof(copy));
}

int phase_set_queue(phase_t *phase, phase_id job, const char *queue) {
    char *copy = job_text(phase, queue);
    return job_set(phase, job, "queue", &copy, sizeof(copy));
}

int phase_set_priority(phase_t *phase, phase_id job, int32_t priority) {
    return job_set(phase, job, "priority", &priority, sizeof(priority));
}

int phase_set_retries(phase_t *phase, phase_id job, uint32_t retries, int64_t backoff) {
    return job_set(phase, job, "backoff_ns", &backoff, sizeof(backoff))
               ?: job_set(phase, job, "retry", &retries, sizeof(retries));
}

int phase_set_attempt_timeout(phase_t *phase, phase_id job, int64_t timeout) {
    return job_set(phase, job, "timeout_ns", &timeout, sizeof(timeout));
}

int phase_set_stdin(phase_t *phase, phase_id job, const void *data, size_t size) {
    ProtobufCBinaryData copy = job_bytes(phase, data, size, LIMIT_STDIN);
    return job_set(phase, job, "stdin", &copy, sizeof(copy));
}

int phase_set_output(phase_t *phase, phase_id job, const char *path) {
    ProtobufCBinaryData copy = job_bytes(phase, path, path ? strlen(path) : 0, PATH_MAX);
    return job_set(phase, job, "output", &copy, sizeof(copy));
}

int phase_set_after(phase_t *phase, phase_id job, const char *stored, bool whatever_its_result) {
    Pb__Job *spec;

    int r = job_unsent_of_kind(phase, job, PB__JOB__KIND_EXEC, &spec);
    if (r != 0)
        return r;

    char ***list = whatever_its_result ? &spec->exec->after_any : &spec->exec->after;
    size_t *count = whatever_its_result ? &spec->exec->n_after_any : &spec->exec->n_after;

    /* The list doubles each time its length reaches a power of two. */
    if (powerof2(*count)) {
        char **larger = outbox_alloc(&phase->outbox, (2 * *count + 1) * sizeof(*larger));
        if (!larger)
            return -ENOMEM;
        if (*count > 0)
            memcpy(larger, *list, *count * sizeof(*larger));
        *list = larger;
    }
    (*list)[(*count)++] = job_text(phase, stored);
    return 0;
}
