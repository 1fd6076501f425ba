/* Keeps the daemon's Caller up to date, in just the parts that the next job needs. */
#include "lib/caller.h"
#include "lib/handle.h"
#include "proto/process_settings.h"

/* `known` has each variable with its NUL. */
static bool environment_is(const Buffer *known) {
    const char *next = buffer_data(known);
    size_t left = buffer_size(known);

    for (char **variable = environ; variable && *variable; variable++) {
        size_t size = strlen(*variable) + 1;
        if (size > left || memcmp(next, *variable, size) != 0)
            return false;
        next += size;
        left -= size;
    }
    return left == 0;
}

/* Reads them into `phase->process`. */
static bool process_has_changed(phase_t *phase) {
    ProcessSettings settings;
    Buffer now = {0}, *known = &phase->process;

    process_settings_read(&settings);
    if (frame_put(&now, &settings.message.base) < 0)
        phase->outbox.out_of_memory = true;
    bool same = bytes_equal(bytes_of(buffer_data(&now), buffer_size(&now)),
                            bytes_of(buffer_data(known), buffer_size(known)));
    buffer_free(known);
    *known = now;
    return !same;
}

static Pb__ProcessSettings *read_process(phase_t *phase) {
    ProcessSettings *settings = outbox_alloc(&phase->outbox, sizeof(*settings));

    if (!settings)
        return NULL;
    process_settings_read(settings);
    return &settings->message;
}

static void send_caller(phase_t *phase, bool with_environment) {
    Pb__Caller caller = PB__CALLER__INIT;

    caller.directory = job_bytes(phase, phase->directory, strlen(phase->directory), PATH_MAX);
    caller.umask = phase->umask;
    caller.zone = job_text(phase, phase->zone);
    if (with_environment) {
        caller.environment =
            job_strings(phase, (const char *const *)environ, &caller.n_environment);
        caller.process = read_process(phase);
    } else {
        buffer_clear(&phase->process);
    }
    outbox_add(&phase->outbox,
               (Draft){.type = DRAFT_CALLER,
                       .caller = outbox_copy(&phase->outbox, &caller, sizeof(caller))});

    buffer_clear(&phase->environment);
    for (size_t i = 0; i < caller.n_environment; i++)
        if (buffer_append(&phase->environment, environ[i], strlen(environ[i]) + 1) < 0)
            phase->outbox.out_of_memory = true;
}

void job_introduce(phase_t *phase, CallerParts parts) {
    char storage[PATH_MAX];
    bool changed = parts & CALLER_ENVIRONMENT && !environment_is(&phase->environment);

    if (parts & CALLER_ENVIRONMENT)
        changed |= process_has_changed(phase);
    if (parts & CALLER_DIRECTORY) {
        ProtobufCBinaryData directory = caller_directory(storage);
        changed |= !bytes_equal(directory, bytes_of_string(phase->directory));
        memcpy(phase->directory, directory.data, directory.len + 1);
    }
    if (parts & CALLER_UMASK) {
        mode_t umask = caller_umask();
        changed |= umask != phase->umask;
        phase->umask = umask;
    }
    if (parts & CALLER_ZONE && strncmp(caller_zone(), phase->zone, sizeof(phase->zone) - 1) != 0) {
        strncpy(phase->zone, caller_zone(), sizeof(phase->zone) - 1);
        changed = true;
    }
    if (changed)
        send_caller(phase, parts & CALLER_ENVIRONMENT);
}

void job_forget_caller(phase_t *phase) {
    *phase->directory = *phase->zone = '\0';
    phase->umask = 077; /* what the daemon assumes */
    buffer_clear(&phase->process);
    buffer_clear(&phase->environment);
}

ProtobufCBinaryData job_path(phase_t *phase, const char *path, bool may_create) {
    if (!path || handle_error(phase))
        return bytes_of(NULL, 0);
    job_introduce(phase, (*path == '/' ? 0 : CALLER_DIRECTORY) | (may_create ? CALLER_UMASK : 0));
    return job_bytes(phase, path, strlen(path), PATH_MAX);
}
