/* With no argument, a worker that measures messages. With one, a producer that asks it. */
#include <inttypes.h>
#include <phase.h>
#include <stdio.h>
#include <string.h>

static void measure(phase_t *phase, const phase_event *event, void *context) {
    char result[32];
    snprintf(result, sizeof(result), "%zu bytes", event->size);
    phase_complete(phase, event->delivery, result, strlen(result), NULL, NULL);
}

static void answered(phase_t *phase, const phase_event *event, void *context) {
    puts(event->state == PHASE_JOB_OK ? event->data : "no answer");
}

static void stored(phase_t *phase, const phase_event *event, void *context) {
    char id[24];
    snprintf(id, sizeof(id), "%" PRIu64, event->job);
    phase_await(phase, id, answered, NULL);
}

int main(int argc, char **argv) {
    phase_t *phase = phase_open();

    if (argc > 1)
        phase_put(phase, "sizes", argv[1], strlen(argv[1]), stored, NULL);
    else
        phase_work(phase, "sizes", measure, NULL);

    int result = phase_run(phase);
    if (result != 0)
        fprintf(stderr, "%s\n", phase_error(phase));
    phase_close(phase);
    return result != 0;
}
