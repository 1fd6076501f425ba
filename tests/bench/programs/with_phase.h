/* For programs that measure libphase, against the daemon that the environment names. */
#pragma once

#include <phase.h>

#include "tests/bench/programs/bench.h"

static inline void run_or_exit(phase_t *phase) {
    if (phase_run(phase) != 0)
        errx(1, "%s", phase_error(phase));
}

/* The handshake is over when this returns. */
static inline phase_t *open_or_exit(void) {
    phase_t *phase = phase_open();
    phase_immediate(phase, NULL, NULL);
    run_or_exit(phase);
    return phase;
}

static inline void give_payload(phase_t *phase, phase_id id) {
    REQUIRE(phase_set_payload(phase, id, PAYLOAD, PAYLOAD_SIZE) == 0);
}
