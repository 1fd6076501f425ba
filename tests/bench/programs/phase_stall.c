/*
 * Usage: phase_stall PID. Until its standard input ends, runs a 1 ms interval, and notes the most
 * processor time that the daemon's loop used between two beats. Other load leaves that figure
 * alone.
 */
#include <fcntl.h>
#include <unistd.h>

#include "tests/bench/programs/with_phase.h"

static int schedstat;
static uint64_t used, longest;

static uint64_t loop_time(void) {
    char text[64] = "";
    REQUIRE(pread(schedstat, text, sizeof(text) - 1, 0) > 0);
    return strtoull(text, NULL, 10);
}

static void beat(phase_t *phase, const phase_event *event, void *context) {
    uint64_t before = used;
    used = loop_time();
    longest = MAX(longest, used - before);
}

static void input_ended(phase_t *phase, const phase_event *event, void *context) {
    beat(phase, event, context);
    phase_stop(phase);
}

int main(int argc, char **argv) {
    char path[64];

    REQUIRE(argc == 2);
    snprintf(path, sizeof(path), "/proc/%zu/schedstat", parse_count(argv[1]));
    schedstat = open(path, O_RDONLY | O_CLOEXEC);
    phase_t *phase = open_or_exit();
    used = loop_time();
    phase_every(phase, PHASE_MS, beat, NULL);
    phase_ready(phase, STDIN_FILENO, PHASE_READABLE, input_ended, NULL);
    puts("ready");
    fflush(stdout);
    run_or_exit(phase);
    printf("%f\n", (double)longest / NS_PER_MS);
    phase_close(phase);
    return 0;
}
