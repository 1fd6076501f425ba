/* libphase as a guest in systemd's event loop: each side starts a job on the other. */
#include <err.h>
#include <phase.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-event.h>

static sd_event *loop;
static int rounds = 3;

static void require(int result) {
    if (result < 0)
        errx(1, "%s", strerror(-result));
}

static int on_deferred(sd_event_source *source, void *phase);

static void on_phase_timer(phase_t *phase, const phase_event *event, void *context) {
    puts("phase");
    require(--rounds > 0 ? sd_event_add_defer(loop, NULL, on_deferred, phase)
                         : sd_event_exit(loop, 0));
}

static int on_deferred(sd_event_source *source, void *phase) {
    puts("sd-event");
    phase_after(phase, PHASE_MS, on_phase_timer, NULL);
    return 0;
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *phase) {
    if (phase_dispatch(phase) < 0)
        errx(1, "%s", phase_error(phase));
    return 0;
}

int main(void) {
    phase_t *phase = phase_open();
    if (phase_error(phase))
        errx(1, "%s", phase_error(phase));

    require(sd_event_new(&loop));
    require(sd_event_add_io(loop, NULL, phase_fd(phase), EPOLLIN, on_readable, phase));
    require(sd_event_add_defer(loop, NULL, on_deferred, phase));
    require(sd_event_loop(loop));

    sd_event_unref(loop);
    phase_close(phase);
    return 0;
}
