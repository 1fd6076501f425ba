/* The rules hold across the socket, however slow a callback is. */
#include <unistd.h>

#include "fixture.h"

static phase_id victim;

static void slow_reader(phase_t *phase, const phase_event *event, void *context) {
    phase_after(phase, PHASE_MS, say, "timer");
    stall(30 * PHASE_MS);
    phase_immediate(phase, say, "immediate");
    note("read");
}

START_TEST(an_immediate_from_a_slow_callback_beats_its_timer) {
    phase_read(loop, "/proc/version", slow_reader, NULL);
    ASSERT_RUN(0, "read immediate timer");
}

/* The timer is at the daemon by now, and falls due during the stall. */
static void outlast_timer(phase_t *phase, const phase_event *event, void *context) {
    if (trace[0])
        return;
    note("read");
    stall(*(int64_t *)context);
    phase_immediate(phase, say, "immediate");
}

START_TEST(a_timer_that_falls_due_in_a_slow_callback_waits) {
    /* If the machine is so slow that the timer beats the read, try again with a later one. */
    int64_t delay = 10 * PHASE_MS;
    do {
        trace[0] = '\0';
        delay *= 4;
        phase_after(loop, delay, say, "timer");
        phase_read(loop, "/proc/version", outlast_timer, &delay);
        ck_assert_int_eq(phase_run(loop), 0);
    } while (strcmp(trace, "timer") == 0);
    ck_assert_str_eq(trace, "read immediate timer");
}

static void stall_and_cancel(phase_t *phase, const phase_event *event, void *context) {
    stall(20 * PHASE_MS);
    phase_cancel(phase, victim);
}

START_TEST(a_job_that_fell_due_meanwhile_can_still_be_cancelled) {
    victim = phase_after(loop, PHASE_MS, say, "fired");
    phase_finally(loop, victim, say_outcome);
    phase_immediate(loop, stall_and_cancel, NULL);
    ASSERT_RUN(0, "cancelled@close");
}

START_TEST(a_job_whose_event_is_on_its_way_can_be_cancelled) {
    phase_after(loop, 0, stall_and_cancel, NULL);
    victim = phase_after(loop, 0, say, "fired");
    phase_finally(loop, victim, say_outcome);
    phase_after(loop, 0, say, "next");
    ASSERT_RUN(0, "next cancelled@close");
}

START_TEST(a_cancelled_write_tells_the_truth) {
    victim = phase_write(loop, "file", "x", 1, NULL, NULL);
    phase_finally(loop, victim, say_outcome);
    phase_immediate(loop, stall_and_cancel, NULL);
    ck_assert_int_eq(phase_run(loop), 0);
    ck_assert_str_eq(trace, access("file", F_OK) == 0 ? "ok@poll" : "cancelled@close");
}

/* Goes on for as long as it takes another client to be served. */
static void tick_until_served(phase_t *phase, const phase_event *event, void *other) {
    if (phase_dispatch(other) == 1)
        phase_tick(phase, tick_until_served, other);
}

static void start_chain(phase_t *phase, const phase_event *event, void *other) {
    phase_after(other, 10 * PHASE_MS, say, "other");
    phase_tick(phase, tick_until_served, other);
}

START_TEST(a_chain_of_ticks_starves_only_its_client) {
    phase_t *other = phase_open();
    phase_immediate(loop, start_chain, other);
    phase_immediate(loop, say, "immediate");
    phase_after(loop, 0, say, "timer");
    ASSERT_RUN(0, "other immediate timer");
    phase_close(other);
}

static void slow_beat(phase_t *phase, const phase_event *event, void *context) {
    if (event->last)
        *(uint64_t *)context = event->missed;
    else
        stall(30 * PHASE_MS);
}

START_TEST(beats_that_pass_in_a_slow_callback_are_counted) {
    uint64_t missed = 0;
    phase_set_count(loop, phase_every(loop, PHASE_MS, slow_beat, &missed), 2);
    ck_assert_int_eq(phase_run(loop), 0);
    ck_assert_uint_ge(missed, 28);
}

static void count_in_order(phase_t *phase, const phase_event *event, void *context) {
    phase_id *previous = context;
    if (event->id <= *previous)
        ck_abort_msg("job %ju ran after job %ju", (uintmax_t)event->id, (uintmax_t)*previous);
    *previous = event->id;
}

START_TEST(a_phase_larger_than_any_frame_keeps_its_order) {
    phase_id previous = 0;
    phase_id last = 0;
    phase_after(loop, 0, say, "timer");
    for (int i = 0; i < 200000; i++)
        last = phase_immediate(loop, count_in_order, &previous);
    phase_immediate(loop, say, "immediate");
    ASSERT_RUN(0, "immediate timer");
    ck_assert_uint_eq(previous, last);
}

int main(void) {
    return RUN_WITH_DAEMON(
        "order", an_immediate_from_a_slow_callback_beats_its_timer,
        a_timer_that_falls_due_in_a_slow_callback_waits,
        a_job_that_fell_due_meanwhile_can_still_be_cancelled,
        a_job_whose_event_is_on_its_way_can_be_cancelled, a_cancelled_write_tells_the_truth,
        a_chain_of_ticks_starves_only_its_client, beats_that_pass_in_a_slow_callback_are_counted,
        a_phase_larger_than_any_frame_keeps_its_order);
}
