/* Usage: phase_reads PATH SIZE AT_ONCE. The file has SIZE bytes, and ends with the payload. */
#include "tests/bench/programs/with_phase.h"

static size_t size, done;

static void check(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(event->size == size && is_payload(event->data + size - PAYLOAD_SIZE, PAYLOAD_SIZE));
    done++;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    size = parse_count(argv[2]);
    size_t at_once = parse_count(argv[3]);
    phase_t *phase = open_or_exit();

    Rate rate;
    for (int pass = 0; pass < 2; pass++) { /* the first warms up, as in node_reads.js */
        rate = rate_begin();
        done = 0;
        do {
            for (size_t i = 0; i < at_once; i++)
                phase_read(phase, argv[1], check, NULL);
            run_or_exit(phase);
        } while (rate_add(&rate, at_once));
        REQUIRE(done == rate.jobs);
    }
    rate_report(&rate);
    phase_close(phase);
    return 0;
}
