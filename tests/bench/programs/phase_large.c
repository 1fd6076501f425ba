/* Usage: phase_large WORK COUNT. Does that much of one thing at once, and counts the callbacks. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/bench/programs/with_phase.h"

#define HOUR (3600 * 1000 * PHASE_MS)

static size_t count, called;

static void on_call(phase_t *phase, const phase_event *event, void *context) {
    called++;
}

static void on_data(phase_t *phase, const phase_event *event, void *context) {
    called += event->size;
}

static void on_started(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

static void await_start(phase_t *phase) {
    phase_immediate(phase, on_started, NULL);
    run_or_exit(phase);
}

static void due(phase_t *phase) {
    for (size_t i = 0; i < count; i++)
        phase_after(phase, 100 * PHASE_MS, on_call, NULL);
}

static void cancelled(phase_t *phase) {
    phase_id last = 0;
    for (size_t i = 0; i < count; i++) {
        last = phase_after(phase, HOUR, NULL, NULL);
        phase_finally(phase, last, on_call);
    }
    await_start(phase);
    for (size_t i = 0; i < count; i++)
        phase_cancel(phase, last - i);
}

static void abandoned(phase_t *phase) {
    for (size_t i = 0; i < count; i++)
        phase_after(phase, (int64_t)long_delay_ms() * PHASE_MS, NULL, NULL);
    await_start(phase);
    _exit(0);
}

static void listen_and_emit(phase_t *phase, size_t events) {
    char name[32];
    for (size_t i = 0; i < count + events; i++) {
        snprintf(name, sizeof(name), "%zu", i % events);
        if (i < count)
            phase_set_count(phase, phase_on(phase, name, on_call, NULL), 1);
        else
            phase_emit(phase, name, PAYLOAD, PAYLOAD_SIZE, NULL, NULL);
    }
}

static void listeners(phase_t *phase) {
    listen_and_emit(phase, 1);
}

static void names(phase_t *phase) {
    listen_and_emit(phase, count);
}

static void clients(phase_t *phase) {
    phase_t **others = allocate(count, sizeof(*others));

    for (size_t i = 0; i < count; i++) {
        others[i] = phase_open();
        phase_set_count(others[i], phase_on(others[i], "all", on_call, NULL), 1);
        await_start(others[i]);
    }
    phase_emit(phase, "all", PAYLOAD, PAYLOAD_SIZE, NULL, NULL);
    run_or_exit(phase);
    for (size_t i = 0; i < count; i++) {
        run_or_exit(others[i]);
        phase_close(others[i]);
    }
    free(others);
}

static void file(phase_t *phase) {
    char *bytes = allocate(count, 1);
    phase_write(phase, "large", bytes, count, NULL, NULL);
    phase_read(phase, "large", on_data, NULL);
    free(bytes);
}

static void soon(phase_t *phase) {
    phase_id (*const calls[])(phase_t *, phase_callback *, void *) = {
        phase_tick, phase_microtask, phase_idle, phase_prepare, phase_frame};

    for (size_t i = 0; i < count; i++)
        calls[i % ARRAY_SIZE(calls)](phase, on_call, NULL);
}

static void times(phase_t *phase) {
    for (size_t i = 0; i < count; i++) {
        phase_id job = phase_at(phase, "2300-01-01 12:00", NULL, NULL);
        phase_finally(phase, job, on_call);
        phase_set_timeout(phase, job, PHASE_MS);
        phase_catch(phase, job, on_data);
    }
}

static void pids(phase_t *phase) {
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    for (size_t i = 0; i < count; i++)
        phase_pid(phase, child, on_call, NULL);
}

static void appends(phase_t *phase) {
    for (size_t i = 0; i < count; i++)
        phase_append(phase, "appended", PAYLOAD, PAYLOAD_SIZE, on_call, NULL);
}

static void pipes(phase_t *phase) {
    for (size_t i = 0; i < count; i++) {
        int ends[2];
        REQUIRE(pipe(ends) == 0 && write(ends[1], "", 1) == 1);
        phase_set_count(phase, phase_ready(phase, ends[0], PHASE_READABLE, on_call, NULL), 1);
    }
}

static void on_connected(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_CONNECTED)
        phase_send(phase, event->id, PAYLOAD, PAYLOAD_SIZE);
    else if (event->type == PHASE_SOCKET_END)
        phase_end(phase, event->id);
}

static void on_served(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_LISTENING) {
        for (size_t i = 0; i < count; i++)
            phase_connect(phase, event->address, on_connected, NULL);
        phase_unref(phase, event->id);
    } else if (event->type == PHASE_SOCKET_CONNECTION) {
        phase_accept(phase, event, on_served, NULL);
    } else if (event->type == PHASE_SOCKET_DATA) {
        called += is_payload(event->data, event->size);
        phase_end(phase, event->id);
    }
}

static void connections(phase_t *phase) {
    phase_listen(phase, "127.0.0.1:0", on_served, NULL);
}

static phase_id store_command(phase_t *phase) {
    phase_id job = phase_exec(phase, (const char *[]){"/bin/true", NULL}, on_call, NULL);
    phase_set_detached(phase, job);
    return job;
}

static void commands(phase_t *phase) {
    for (size_t i = 0; i < count; i++)
        store_command(phase);
}

static void queues(phase_t *phase) {
    char name[32];
    for (size_t i = 1; i <= count; i++) {
        snprintf(name, sizeof(name), "queue%zu", i);
        phase_set_queue(phase, store_command(phase), name);
    }
}

static void chain(phase_t *phase) {
    char name[32];
    for (size_t i = 1; i <= count; i++) {
        phase_id job = store_command(phase);
        if (i > 1)
            phase_set_after(phase, job, name, false);
        snprintf(name, sizeof(name), "link%zu", i);
        phase_set_name(phase, job, name, false);
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*start)(phase_t *phase);
    } works[] = {{"due", due},
                 {"cancelled", cancelled},
                 {"abandoned", abandoned},
                 {"names", names},
                 {"listeners", listeners},
                 {"clients", clients},
                 {"file", file},
                 {"soon", soon},
                 {"times", times},
                 {"pids", pids},
                 {"appends", appends},
                 {"pipes", pipes},
                 {"connections", connections},
                 {"commands", commands},
                 {"queues", queues},
                 {"chain", chain}};
    struct rlimit files;

    REQUIRE(argc == 3);
    count = parse_count(argv[2]);
    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
    phase_t *phase = open_or_exit();
    for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
        if (strcmp(argv[1], works[i].name) == 0)
            works[i].start(phase);
    run_or_exit(phase);
    REQUIRE(called == count);
    phase_close(phase);
    return 0;
}
