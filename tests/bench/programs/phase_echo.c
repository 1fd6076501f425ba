/* Prints its port, and echoes one TCP connection. */
#include "tests/bench/programs/with_phase.h"

/* Its peer waits for each message, so nothing piles up. */
static void on_event(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_LISTENING)
        dprintf(STDOUT_FILENO, "%s\n", strchr(event->address, ':') + 1);
    else if (event->type == PHASE_SOCKET_CONNECTION)
        phase_accept(phase, event, on_event, NULL);
    else if (event->type == PHASE_SOCKET_DATA)
        phase_send(phase, event->id, event->data, event->size);
    else if (event->type == PHASE_SOCKET_END)
        phase_end(phase, event->id);
}

int main(void) {
    phase_t *phase = open_or_exit();
    phase_set_count(phase, phase_listen(phase, "127.0.0.1:0", on_event, NULL), 2);
    run_or_exit(phase);
    phase_close(phase);
}
