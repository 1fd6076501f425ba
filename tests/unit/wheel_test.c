#include "loop/wheel.h"

#include "tests/unit/suite.h"

enum {
    TIMERS = 3000
};

typedef struct Probe {
    Timer timer;
    unsigned added; /* its place in the order of adding */
} Probe;

static Wheel wheel;
static Probe probes[TIMERS], *fired[TIMERS];
static size_t fired_count;

static void record(Task *task) {
    fired[fired_count++] = CONTAINER_OF(task, Probe, timer.task);
}

static int by_deadline_then_age(const void *left, const void *right) {
    const Probe *a = *(Probe *const *)left, *b = *(Probe *const *)right;
    if (a->timer.deadline != b->timer.deadline)
        return a->timer.deadline < b->timer.deadline ? -1 : 1;
    return a->added < b->added ? -1 : 1;
}

static void set_up(void) {
    wheel_init(&wheel);
    for (size_t i = 0; i < TIMERS; i++)
        task_init(&probes[i].timer.task, record);
}

static void add(Probe *probe, uint64_t deadline) {
    static unsigned added;
    probe->added = added++;
    wheel_move(&wheel, &probe->timer, deadline);
}

/* Spread evenly over the magnitudes, so that every level is used. */
static uint64_t random_span(unsigned most_bits) {
    uint64_t bits = (uint64_t)random() << 31 | (uint64_t)random();
    return bits & ((UINT64_C(1) << (unsigned)random() % most_bits) - 1);
}

static void expire_and_compare(uint64_t now) {
    Probe *due[TIMERS];
    size_t due_count = 0;
    uint64_t earliest_left = NEVER;

    for (Probe *probe = probes; probe < probes + TIMERS; probe++) {
        if (task_queued(&probe->timer.task) && probe->timer.deadline <= now)
            due[due_count++] = probe;
        else if (task_queued(&probe->timer.task))
            earliest_left = MIN(earliest_left, probe->timer.deadline);
    }
    qsort(due, due_count, sizeof(*due), by_deadline_then_age);

    fired_count = 0;
    while (!wheel_expire(&wheel, now, 1 + (size_t)random() % 100))
        continue;
    ck_assert_uint_eq(fired_count, due_count);
    ck_assert(memcmp(fired, due, due_count * sizeof(*due)) == 0);
    ck_assert(wheel_earliest(&wheel) > now && wheel_earliest(&wheel) <= earliest_left);
}

START_TEST(fires_as_a_sorted_list_would) {
    set_up();
    srandom(1);
    uint64_t now = 0;
    for (int round = 0; round < 1500; round++) {
        for (int i = 0; i < 60; i++) {
            Probe *probe = &probes[random() % TIMERS], *twin = &probes[random() % TIMERS];
            if (i % 5 == 0)
                timer_stop(&probe->timer);
            else if (i % 5 == 1)
                add(probe, MAX(twin->timer.deadline, now));
            else
                add(probe, now + random_span(62));
        }
        expire_and_compare(now += random_span(48));
    }
    expire_and_compare(NEVER - 1);
    ck_assert_uint_eq(wheel_earliest(&wheel), NEVER);
}

START_TEST(knows_the_exact_deadline_of_a_distant_timer) {
    set_up();
    add(&probes[0], 1000000000000000007);
    add(&probes[1], 1000000000000000003);
    ck_assert_uint_eq(wheel_earliest(&wheel), 1000000000000000003);
    expire_and_compare(1000000000000000002);
    expire_and_compare(1000000000000000003);
    ck_assert_uint_eq(wheel_earliest(&wheel), 1000000000000000007);
    timer_stop(&probes[0].timer);
    ck_assert_uint_eq(wheel_earliest(&wheel), NEVER);
}

START_TEST(timers_come_and_go_while_a_slot_is_half_sorted) {
    set_up();
    for (size_t i = 0; i < 100; i++)
        add(&probes[i], 1000 + i % 7);
    ck_assert(!wheel_expire(&wheel, 2000, 50));
    ck_assert_uint_eq(wheel_earliest(&wheel), 1000);

    timer_stop(&probes[10].timer);
    timer_stop(&probes[50].timer);
    add(&probes[20], 1003);
    add(&probes[100], 1000);
    expire_and_compare(2000);
    ck_assert_uint_eq(fired_count, 99);
}

int main(void) {
    return RUN_TESTS("wheel", fires_as_a_sorted_list_would,
                     timers_come_and_go_while_a_slot_is_half_sorted,
                     knows_the_exact_deadline_of_a_distant_timer);
}
