/* Usage: phase_emit LISTENERS BATCH [unordered]. Each listener has a connection of its own. */
#include "tests/bench/programs/with_phase.h"

static size_t listener_count, awaited;

static void emitted(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(event->reached == listener_count);
}

static void heard(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(event->phase == PHASE_POLL && is_payload(event->data, event->size));
    if (--awaited == 0)
        phase_stop(phase);
}

static void stop(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

/* It blocks only if the batch is not there yet. phase_dispatch() leaves no answer unsent. */
static void listen_for_batch(phase_t *listener, size_t batch) {
    awaited = batch;
    REQUIRE(phase_dispatch(listener) == 1);
    if (awaited > 0) {
        run_or_exit(listener);
        REQUIRE(awaited == 0 && phase_dispatch(listener) == 1);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3 || (argc == 4 && strcmp(argv[3], "unordered") == 0));
    listener_count = parse_count(argv[1]);
    size_t batch = parse_count(argv[2]);
    phase_t *emitter = open_or_exit(), **listeners = allocate(listener_count, sizeof *listeners);
    for (size_t i = 0; i < listener_count; i++) {
        listeners[i] = phase_new(argc == 4 ? PHASE_UNORDERED : 0);
        phase_on(listeners[i], "news", heard, NULL);
        phase_immediate(listeners[i], stop, NULL);
        run_or_exit(listeners[i]);
        REQUIRE(phase_dispatch(listeners[i]) == 1);
    }

    Rate rate = rate_begin();
    do {
        for (size_t i = 0; i < batch; i++)
            phase_emit(emitter, "news", PAYLOAD, PAYLOAD_SIZE, emitted, NULL);
        run_or_exit(emitter);
        for (size_t i = 0; i < listener_count; i++)
            listen_for_batch(listeners[i], batch);
    } while (rate_add(&rate, batch * listener_count));
    rate_report(&rate);

    for (size_t i = 0; i < listener_count; i++)
        phase_close(listeners[i]);
    phase_close(emitter);
    free(listeners);
    return 0;
}
