/* Prints the size of a file, and then "first", "soon" and "timeout", in the order of Node. */
#include <phase.h>
#include <stdio.h>

static void say(phase_t *phase, const phase_event *event, void *word) {
    puts(word);
}

static void loaded(phase_t *phase, const phase_event *event, void *context) {
    printf("read %zu bytes\n", event->size);
    phase_after(phase, 0, say, "timeout");
    phase_immediate(phase, say, "soon");
    phase_tick(phase, say, "first");
}

int main(void) {
    phase_t *phase = phase_open();
    phase_read(phase, "/etc/passwd", loaded, NULL);

    int failed = phase_run(phase) != 0;
    if (failed)
        fprintf(stderr, "%s\n", phase_error(phase));
    phase_close(phase);
    return failed;
}
