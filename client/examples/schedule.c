/* Stores a nightly backup, as `phasectl add --cron` does. */
#include <inttypes.h>
#include <phase.h>
#include <stdio.h>

static void stored(phase_t *phase, const phase_event *event, void *context) {
    printf("job %" PRIu64 "\n", event->job);
}

int main(void) {
    phase_t *phase = phase_open();
    phase_id backup = phase_exec(phase, (const char *[]){"./backup.sh", NULL}, stored, NULL);
    phase_set_detached(phase, backup);
    phase_set_option(phase, backup, "cron", "30 2 * * *");

    int failed = phase_run(phase) != 0;
    if (failed)
        fprintf(stderr, "%s\n", phase_error(phase));
    phase_close(phase);
    return failed;
}
