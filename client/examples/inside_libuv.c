/* libphase as a guest in a libuv loop: each side's timer starts a job on the other. */
#include <err.h>
#include <phase.h>
#include <stdio.h>
#include <uv.h>

static uv_poll_t guest;
static uv_timer_t timer;
static int rounds = 3;

static void on_uv_timer(uv_timer_t *handle);

static void on_phase_timer(phase_t *phase, const phase_event *event, void *context) {
    puts("phase");
    if (--rounds > 0)
        uv_timer_start(&timer, on_uv_timer, 1, 0);
}

static void on_uv_timer(uv_timer_t *handle) {
    puts("libuv");
    phase_after(guest.data, PHASE_MS, on_phase_timer, NULL);
    uv_ref((uv_handle_t *)&guest);
}

/* The guest keeps libuv's loop alive only while it has jobs. */
static void on_readable(uv_poll_t *handle, int status, int events) {
    int busy = phase_dispatch(handle->data);
    if (busy < 0)
        errx(1, "%s", phase_error(handle->data));
    if (!busy)
        uv_unref((uv_handle_t *)handle);
}

int main(void) {
    uv_loop_t *loop = uv_default_loop();
    phase_t *phase = phase_open();
    int fd = phase_fd(phase);
    if (fd < 0 || uv_poll_init(loop, &guest, fd) < 0)
        errx(1, "%s",
             phase_error(phase) ? phase_error(phase) : "cannot watch libphase's descriptor");

    guest.data = phase;
    uv_poll_start(&guest, UV_READABLE, on_readable);
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, on_uv_timer, 1, 0);
    uv_run(loop, UV_RUN_DEFAULT);

    uv_close((uv_handle_t *)&guest, NULL);
    uv_close((uv_handle_t *)&timer, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    phase_close(phase);
    return uv_loop_close(loop) != 0;
}
