/* Usage: phase_messages BATCH CLIENTS. A batch is put when the last is confirmed as completed. */
#include "tests/bench/programs/clients.h"
#include "tests/bench/programs/with_phase.h"

static size_t batch, outstanding;

static void completed(phase_t *phase, const phase_event *event, void *context) {
    if (--outstanding == 0)
        phase_stop(phase);
}

static void take(phase_t *phase, const phase_event *event, void *context) {
    REQUIRE(is_payload(event->data, event->size));
    phase_complete(phase, event->delivery, NULL, 0, completed, NULL);
}

static void do_batch(phase_t *phase, const char *queue) {
    for (; outstanding < batch; outstanding++)
        phase_put(phase, queue, PAYLOAD, PAYLOAD_SIZE, NULL, NULL);
    run_or_exit(phase);
    REQUIRE(outstanding == 0);
}

static Rate client(const char *queue) {
    phase_t *phase = open_or_exit();

    REQUIRE(phase_set_window(phase, phase_work(phase, queue, take, NULL), (uint32_t)batch) == 0);
    for (Rate warming = rate_begin(); rate_add(&warming, batch);)
        do_batch(phase, queue);
    Rate rate = clients_begin();
    do
        do_batch(phase, queue);
    while (rate_add(&rate, batch));
    phase_close(phase);
    return rate;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    batch = parse_count(argv[1]);
    clients_measure(parse_count(argv[2]), client);
    return 0;
}
