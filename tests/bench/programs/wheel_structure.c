#include "loop/lane.h"
#include "tests/bench/programs/structure.h"

static Wheel wheel;
static Timer *timers;
static uint64_t now;

static void ring(Task *task) {
    timer_fired((uint32_t)((CONTAINER_OF(task, Timer, task)->deadline - now) / NS_PER_US));
}

void timers_create(size_t count) {
    wheel_init(&wheel);
    now = clock_now();
    wheel_expire(&wheel, now, SIZE_MAX);
    timers = allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) {
        list_init(&timers[i].task.link);
        timers[i].task.run = ring;
    }
}

void timers_start(const uint32_t *delays_us, size_t count) {
    for (size_t i = 0; i < count; i++) {
        timers[i].deadline = now + delays_us[i] * NS_PER_US;
        wheel_add(&wheel, &timers[i]);
    }
}

void timers_cancel(const uint32_t *order, size_t count) {
    for (size_t i = 0; i < count; i++)
        timer_stop(&timers[order[i]]);
}

void timers_fire(void) {
    while (!wheel_expire(&wheel, now + SPAN_US * NS_PER_US, LANE_TIMERS_AT_ONCE))
        continue;
    now += SPAN_US * NS_PER_US;
}
