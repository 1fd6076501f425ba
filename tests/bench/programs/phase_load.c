/* Usage: phase_load COUNT BATCH. An immediate after each batch shows that the daemon has it. */
#include "tests/bench/programs/with_phase.h"

static void accepted(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t count = parse_count(argv[1]), batch = parse_count(argv[2]);
    phase_t *phase = open_or_exit();
    uint64_t began = clock_now();
    for (size_t done = 0; done < count; done += batch) {
        for (size_t i = 0; i < batch; i++)
            give_payload(phase,
                         phase_after(phase, (int64_t)long_delay_ms() * PHASE_MS, NULL, NULL));
        phase_immediate(phase, accepted, NULL);
        run_or_exit(phase);
    }
    load_report(began);
    phase_close(phase);
    return 0;
}
