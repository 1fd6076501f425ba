/* Usage: phase_watch COUNT. A wait begins before a save, and ends when its callback has run. */
#include "tests/bench/programs/watch.h"
#include "tests/bench/programs/with_phase.h"

static phase_t *handle;

static void changed(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(strcmp(event->path, SAVED) == 0);
    phase_stop(phase);
}

static void started(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

static void save_and_wait(uint64_t unused) {
    save();
    run_or_exit(handle);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    handle = open_or_exit();
    phase_watch(handle, WATCHED, changed, NULL);
    phase_immediate(handle, started, NULL);
    run_or_exit(handle);
    waits_report(save_and_wait, parse_count(argv[1]), 0);
    phase_close(handle);
    return 0;
}
