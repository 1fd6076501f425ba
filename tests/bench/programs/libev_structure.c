#include <ev.h>

#include "tests/bench/programs/structure.h"

static struct ev_loop *loop;
static ev_timer *timers;

static void ring(struct ev_loop *unused, ev_timer *timer, int events) {
    timer_fired((uint32_t)(uintptr_t)timer->data);
}

void timers_create(size_t count) {
    loop = ev_loop_new(0);
    REQUIRE(loop);
    timers = allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++)
        ev_init(&timers[i], ring);
}

/* Deadlines lie a span in the past, so that firing needs no wait. */
void timers_start(const uint32_t *delays_us, size_t count) {
    for (size_t i = 0; i < count; i++) {
        timers[i].data = (void *)(uintptr_t)delays_us[i];
        ev_timer_set(&timers[i], ((double)delays_us[i] - SPAN_US) * 1e-6, 0);
        ev_timer_start(loop, &timers[i]);
    }
}

void timers_cancel(const uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++)
        ev_timer_stop(loop, &timers[order[i]]);
}

void timers_fire(void) {
    ev_run(loop, EVRUN_NOWAIT);
}
