/* Usage: phase_immediates BATCH. The last callback of each batch submits the next. */
#include "tests/bench/programs/with_phase.h"

static size_t batch, outstanding;
static Rate rate;

static void submit(phase_t *phase);

static void called(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(event->phase == PHASE_CHECK && is_payload(event->payload, event->payload_size));
    if (--outstanding == 0 && rate_add(&rate, batch))
        submit(phase);
}

static void submit(phase_t *phase) {
    for (; outstanding < batch; outstanding++)
        give_payload(phase, phase_immediate(phase, called, NULL));
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    batch = parse_count(argv[1]);
    phase_t *phase = open_or_exit();
    rate = rate_begin();
    submit(phase);
    run_or_exit(phase);
    REQUIRE(outstanding == 0);
    rate_report(&rate);
    phase_close(phase);
    return 0;
}
