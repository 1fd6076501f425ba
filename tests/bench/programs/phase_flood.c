/*
 * Usage: phase_flood immediates|timers|messages|commands BATCH. Submits batch after batch until its
 * standard input ends. It prints an empty line after the first.
 */
#include <poll.h>

#include "tests/bench/programs/with_phase.h"

static size_t outstanding;

static void done(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(event->status == PHASE_OK);
    if (--outstanding == 0)
        phase_stop(phase);
}

static void take(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(is_payload(event->data, event->size));
    phase_complete(phase, event->delivery, NULL, 0, done, NULL);
}

static void submit(phase_t *phase, const char *kind) {
    if (strcmp(kind, "immediates") == 0)
        give_payload(phase, phase_immediate(phase, done, NULL));
    else if (strcmp(kind, "timers") == 0)
        give_payload(phase, phase_after(phase, (int64_t)random_below(PHASE_MS), done, NULL));
    else if (strcmp(kind, "messages") == 0)
        phase_put(phase, "flood", PAYLOAD, PAYLOAD_SIZE, NULL, NULL);
    else if (strcmp(kind, "commands") == 0)
        phase_exec(phase, (const char *[]){"/bin/true", NULL}, done, NULL);
    else
        errx(1, "cannot flood with %s", kind);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t batch = parse_count(argv[2]), jobs = 0;
    phase_t *phase = open_or_exit();
    if (strcmp(argv[1], "messages") == 0)
        REQUIRE(phase_set_window(phase, phase_work(phase, "flood", take, NULL), (uint32_t)batch) ==
                0);
    for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0; jobs += batch) {
        for (; outstanding < batch; outstanding++)
            submit(phase, argv[1]);
        run_or_exit(phase);
        REQUIRE(outstanding == 0);
        if (jobs == 0)
            REQUIRE(write(STDOUT_FILENO, "\n", 1) == 1);
    }
    phase_close(phase);
    return 0;
}
