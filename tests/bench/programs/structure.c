/* Usage: *_structure COUNT. The cost to start, cancel and fire one of COUNT timers. */
#include "tests/bench/programs/structure.h"

#define OPERATIONS 1000000U /* of each sort, so a small COUNT takes many rounds */

static size_t fired;
static uint32_t latest;

void timer_fired(uint32_t delay) {
    REQUIRE(delay >= latest);
    latest = delay;
    fired++;
}

/* New for each round, or the branch predictor would learn a small one by heart. */
static void draw(uint32_t *delays, uint32_t *order, size_t count) {
    for (uint32_t i = 0; i < count; i++) {
        delays[i] = 1 + (uint32_t)random_below(SPAN_US - 1);
        size_t other = random_below(i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    size_t count = parse_count(argv[1]), done = 0;
    uint32_t *delays = allocate(count, sizeof *delays), *order = allocate(count, sizeof *order);
    uint64_t start = 0, cancel = 0, fire = 0;

    /* Untimed, so that no structure pays for growing or for first touching its memory. */
    timers_create(count);
    draw(delays, order, count);
    timers_start(delays, count);
    timers_cancel(order, count);

    for (; done < OPERATIONS; done += count) {
        draw(delays, order, count);
        fired = latest = 0;
        uint64_t began = clock_now();
        timers_start(delays, count);
        uint64_t started = clock_now();
        timers_cancel(order, count);
        cancel += clock_now() - started;
        start += started - began;
        timers_fire();
        REQUIRE(fired == 0);

        timers_start(delays, count);
        began = clock_now();
        timers_fire();
        fire += clock_now() - began;
        REQUIRE(fired == count);
    }
    printf("{\"start\": %f, \"cancel\": %f, \"fire\": %f}\n", (double)start / (double)done,
           (double)cancel / (double)done, (double)fire / (double)done);
    free(delays);
    free(order);
    return 0;
}
