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
    struct rlimit files;

    REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0);
    files.rlim_cur = files.rlim_max;
    REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0);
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

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*start)(phase_t *phase);
    } works[] = {{"due", due},     {"cancelled", cancelled}, {"abandoned", abandoned},
                 {"names", names}, {"listeners", listeners}, {"clients", clients},
                 {"file", file}};

    REQUIRE(argc == 3);
    count = parse_count(argv[2]);
    phase_t *phase = open_or_exit();
    for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
        if (strcmp(argv[1], works[i].name) == 0)
            works[i].start(phase);
    run_or_exit(phase);
    REQUIRE(called == count);
    phase_close(phase);
    return 0;
}
