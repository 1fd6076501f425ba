/* Usage: phase_waits COUNT DELAY_NS. A wait ends when its callback has run. */
#include "tests/bench/programs/with_phase.h"

static phase_t *handle;

static void ring(phase_t *phase, const phase_event *event, void *rang) {
    *(bool *)rang = event->phase == PHASE_TIMERS && is_payload(event->payload, event->payload_size);
}

static void wait_for(uint64_t delay) {
    bool rang = false;
    give_payload(handle, phase_after(handle, (int64_t)delay, ring, &rang));
    run_or_exit(handle);
    REQUIRE(rang);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    handle = open_or_exit();
    waits_report(wait_for, parse_count(argv[1]), parse_count(argv[2]));
    phase_close(handle);
    return 0;
}
