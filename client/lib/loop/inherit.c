/* Keeps the daemon's Caller up to date, in just the parts that the next job needs. */
#include "lib/connection/caller.h"
#include "lib/connection/replace_daemon.h"
#include "lib/loop/handle.h"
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

/* Notes them in `phase->process`. */
static bool process_has_changed(phase_t *phase, const ProcessSettings *settings) {
    Buffer now = {0};

    if (frame_put(&now, &settings->message.base) < 0)
        phase->outbox.out_of_memory = true;
    bool same = bytes_equal(bytes_of_buffer(&now), bytes_of_buffer(&phase->process));
    buffer_free(&phase->process);
    phase->process = now;
    return !same;
}

static void draft_caller(phase_t *phase, bool with_environment) {
    Pb__Caller caller = PB__CALLER__INIT;

    caller.directory = job_bytes(phase, phase->directory, strlen(phase->directory), PATH_MAX);
    caller.umask = phase->umask;
    caller.zone = job_text(phase, phase->zone);
    if (with_environment) {
        caller.environment =
            job_strings(phase, (const char *const *)environ, &caller.n_environment);
        ProtobufCBinaryData frame = bytes_of_buffer(&phase->process);
        if (frames_next(&frame, &pb__process_settings__descriptor, &phase->outbox.arena,
                        &caller.process) < 0)
            phase->outbox.out_of_memory = true;
    } else {
        buffer_clear(&phase->process);
    }
    outbox_add(&phase->outbox,
               (Draft){.type = DRAFT_CALLER,
                       .caller = outbox_copy(&phase->outbox, &caller, sizeof(caller))});

    phase->has_caller = true;
    buffer_clear(&phase->environment);
    for (size_t i = 0; i < caller.n_environment; i++)
        if (buffer_append(&phase->environment, environ[i], strlen(environ[i]) + 1) < 0)
            phase->outbox.out_of_memory = true;
}

void job_inherit(phase_t *phase, CallerParts parts) {
    char storage[PATH_MAX];
    bool changed = parts & CALLER_ENVIRONMENT && !environment_is(&phase->environment);

    if (parts & CALLER_ENVIRONMENT) {
        ProcessSettings settings;
        process_settings_read(&settings);
        changed |= process_has_changed(phase, &settings);
    }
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
        draft_caller(phase, parts & CALLER_ENVIRONMENT);
}

Pb__Caller *caller_describe(bool with_environment, Arena *arena) {
    Pb__Caller *caller = arena_alloc(arena, sizeof(*caller));
    char directory[PATH_MAX];

    if (!caller)
        return NULL;
    pb__caller__init(caller);
    caller->directory = bytes_copy(arena, caller_directory(directory));
    caller->zone = caller_zone();
    caller->umask = caller_umask();
    ProcessSettings *process = with_environment ? arena_alloc(arena, sizeof(*process)) : NULL;
    if (process) {
        process_settings_read(process);
        caller->process = &process->message;
    }
    for (char **variable = environ; with_environment && variable && *variable; variable++) {
        ProtobufCBinaryData bytes = bytes_copy(arena, bytes_of_string(*variable));
        field_append(&caller->base, field_named(&caller->base, "environment"), &bytes, arena);
    }
    return arena->failed ? NULL : caller;
}

void caller_send(Connection *connection, bool with_environment) {
    AUTO_ARENA Arena arena = {0};

    Pb__Caller *caller = caller_describe(with_environment, &arena);
    if (!caller) {
        fault_system(&connection->fault, ENOMEM, "cannot submit the jobs");
        return;
    }
    if (with_environment)
        replace_daemon_if_restricted(connection, caller->process);
    connection_queue(connection, REQUEST(CALLER, caller, caller));
}

void job_forget_caller(phase_t *phase) {
    buffer_clear(&phase->sent_caller);
    *phase->directory = *phase->zone = '\0';
    phase->umask = 077; /* what the daemon assumes */
    buffer_clear(&phase->process);
    buffer_clear(&phase->environment);
}

ProtobufCBinaryData job_path(phase_t *phase, const char *path, bool may_create) {
    if (!path || handle_error(phase))
        return bytes_of(NULL, 0);
    job_inherit(phase, (*path == '/' ? 0 : CALLER_DIRECTORY) | (may_create ? CALLER_UMASK : 0));
    return job_bytes(phase, path, strlen(path), PATH_MAX);
}
