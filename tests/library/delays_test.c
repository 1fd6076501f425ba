/* A delay, a period or a timeout counts from its call, however late it is sent. */
#include "fixture.h"

#define WORK (200 * PHASE_MS)

static int64_t earliest;

static void say_if_due(phase_t *phase, const phase_event *event, void *word) {
    ck_assert_int_ge(now(), earliest);
    note(word);
}

static void set_around_work(phase_t *phase, const phase_event *event, void *context) {
    phase_after(phase, 100 * PHASE_MS, say, "a");
    stall(WORK);
    earliest = now() + 10 * PHASE_MS;
    phase_after(phase, 10 * PHASE_MS, say_if_due, "b");
}

START_TEST(in_a_callback) {
    phase_immediate(loop, set_around_work, NULL);
    ASSERT_RUN(0, "a b");
}

START_TEST(before_the_loop_runs) {
    set_around_work(loop, NULL, NULL);
    ASSERT_RUN(0, "a b");
}

START_TEST(when_both_are_overdue) {
    set_around_work(loop, NULL, NULL);
    stall(WORK);
    ASSERT_RUN(0, "a b");
}

START_TEST(periods_timeouts_and_times_too) {
    phase_set_count(loop, phase_every(loop, 50 * PHASE_MS, say, "every"), 1);
    phase_at(loop, "now + 100ms", say, "at");
    phase_id waiting = phase_after(loop, HOUR, say, "never");
    phase_set_timeout(loop, waiting, 100 * PHASE_MS);
    phase_catch(loop, waiting, say_outcome);
    stall(WORK);
    phase_immediate(loop, NULL, NULL);
    phase_after(loop, 0, say, "zero");
    ASSERT_RUN(0, "every at zero timeout@close");
}

static void say_later(phase_t *phase, const phase_event *event, void *word) {
    phase_after(phase, 0, say, word);
}

START_TEST(a_timeout_passes_during_the_work) {
    phase_id waiting = phase_after(loop, HOUR, say, "never");
    phase_set_timeout(loop, waiting, WORK);
    phase_catch(loop, waiting, say_outcome);
    stall(WORK);
    phase_after(loop, 0, say_later, "timer");
    ASSERT_RUN(0, "timeout@close timer");
}

static void stop(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

START_TEST(a_timer_that_was_sent_before_takes_its_place_among_them) {
    int64_t began = now();
    phase_after(loop, WORK, say, "sent");
    phase_immediate(loop, stop, NULL);
    ASSERT_RUN(0, "");

    phase_after(loop, 0, say, "first");
    bool in_time = now() < began + WORK;
    stall(WORK);
    phase_after(loop, 0, say, "last");
    ck_assert_int_eq(phase_run(loop), 0);
    if (in_time)
        ck_assert_str_eq(trace, "first sent last");
}

/* The daemon has sent "early" and moved its wheel past both deadlines before it hears of them. */
START_TEST(overdue_timers_keep_their_order_behind_an_event_on_its_way) {
    phase_after(loop, WORK, say, "early");
    ck_assert_int_eq(phase_dispatch(loop), 1);

    int64_t began = now();
    phase_after(loop, WORK / 2, say, "b");
    phase_after(loop, 0, say, "a");
    bool in_time = now() < began + WORK / 2;
    stall(2 * WORK);
    ck_assert_int_eq(phase_run(loop), 0);
    if (in_time)
        ck_assert_ptr_nonnull(strstr(trace, "a b"));
}

START_TEST(the_longest_delay_fits_beside_others) {
    phase_after(loop, 0, say, "zero");
    stall(PHASE_MS);
    phase_unref(loop, phase_after(loop, 876600 * HOUR, say, "never"));
    ASSERT_RUN(0, "zero");
}

int main(void) {
    return RUN_WITH_DAEMON("delays", in_a_callback, before_the_loop_runs, when_both_are_overdue,
                           periods_timeouts_and_times_too, a_timeout_passes_during_the_work,
                           a_timer_that_was_sent_before_takes_its_place_among_them,
                           overdue_timers_keep_their_order_behind_an_event_on_its_way,
                           the_longest_delay_fits_beside_others);
}
