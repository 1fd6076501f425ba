/*
 * An echo server and its client.
 *
 *     echo ADDRESS         serves, and prints where
 *     echo ADDRESS TEXT    sends the text, and prints what comes back
 */
#include <phase.h>
#include <stdio.h>
#include <string.h>

static void report(phase_t *phase, const phase_event *event, void *context) {
    fprintf(stderr, "echo: %s\n", event->message);
}

/* It reads no faster than the peer does, so it needs little memory whatever the peer sends. */
static void echo(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_DATA && !phase_send(phase, event->id, event->data, event->size))
        phase_pause(phase, event->id);
    else if (event->type == PHASE_SOCKET_DRAINED)
        phase_resume(phase, event->id);
    else if (event->type == PHASE_SOCKET_END)
        phase_end(phase, event->id);
}

static void serve(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_CONNECTION) {
        phase_catch(phase, phase_accept(phase, event, echo, NULL), report);
    } else if (event->type == PHASE_SOCKET_LISTENING) {
        puts(event->address);
        fflush(stdout);
    }
}

static void print(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_DATA)
        fwrite(event->data, 1, event->size, stdout);
    else if (event->type == PHASE_SOCKET_END)
        putchar('\n');
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: echo ADDRESS [TEXT]\n", stderr);
        return 2;
    }

    phase_t *phase = phase_open();
    if (argc == 2) {
        phase_listen(phase, argv[1], serve, NULL);
    } else {
        phase_id connection = phase_connect(phase, argv[1], print, NULL);
        phase_send(phase, connection, argv[2], strlen(argv[2]));
        phase_end(phase, connection);
    }

    int failed = phase_run(phase) != 0;
    if (failed)
        fprintf(stderr, "echo: %s\n", phase_error(phase));
    phase_close(phase);
    return failed;
}
