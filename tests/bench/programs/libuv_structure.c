#include <uv.h>

#include "tests/bench/programs/structure.h"

static uv_loop_t loop;
static uv_timer_t *timers;

static void ring(uv_timer_t *timer) {
    timer_fired((uint32_t)timer->timeout);
}

void timers_create(size_t count) {
    REQUIRE(uv_loop_init(&loop) == 0);
    timers = allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++)
        uv_timer_init(&loop, &timers[i]);
}

/* Delays count from the machine's boot, so that firing needs no wait. */
void timers_start(const uint32_t *delays_us, size_t count) {
    loop.time = 0;
    for (size_t i = 0; i < count; i++)
        uv_timer_start(&timers[i], ring, delays_us[i] / 1000, 0);
}

void timers_cancel(const uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++)
        uv_timer_stop(&timers[order[i]]);
}

void timers_fire(void) {
    uv_run(&loop, UV_RUN_NOWAIT);
}
