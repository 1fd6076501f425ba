/* Running, stopping, embedding and losing the loop. */
#include <poll.h>
#include <unistd.h>

#include "fixture.h"

static void stop_loop(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

static void lose_daemon(phase_t *phase, const phase_event *event, void *context) {
    kill_daemon();
}

static void set_more(phase_t *phase, const phase_event *event, void *context) {
    phase_after(phase, 0, say, "timer");
    phase_immediate(phase, say, "immediate");
    phase_tick(phase, say, "tick");
}

static int run_under_poll(void) {
    struct pollfd descriptor = {.fd = phase_fd(loop), .events = POLLIN};
    int status = 1;
    while (status == 1) {
        ck_assert_int_eq(poll(&descriptor, 1, -1), 1);
        status = phase_dispatch(loop);
    }
    return status;
}

START_TEST(an_empty_loop_returns) {
    ASSERT_RUN(0, "");
    ck_assert_int_eq(phase_dispatch(loop), 0);
}

START_TEST(stop_finishes_the_phase_and_keeps_the_rest) {
    phase_after(loop, 0, say, "timer");
    phase_immediate(loop, stop_loop, NULL);
    phase_immediate(loop, say, "immediate");
    ASSERT_RUN(0, "immediate");
    ASSERT_RUN(0, "immediate timer");
}

START_TEST(close_cancels_what_is_left) {
    phase_t *other = phase_open();
    phase_finally(other, phase_after(other, HOUR, say, "then"), say_outcome);
    phase_close(other);
    ck_assert_str_eq(trace, "cancelled@close");
}

START_TEST(close_releases_every_descriptor) {
    int free_before = dup(0);
    close(free_before);
    phase_t *other = phase_open();
    ck_assert_int_ge(phase_fd(other), 0);
    phase_close(other);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(dup(0), free_before + i);
}

START_TEST(another_loop_can_drive_it) {
    phase_stat(loop, ".", set_more, NULL);
    ck_assert_int_eq(run_under_poll(), 0);
    ck_assert_str_eq(trace, "tick immediate timer");

    /* A job that is set between dispatches makes the descriptor readable too. */
    phase_tick(loop, say, "again");
    ck_assert_int_eq(run_under_poll(), 0);
    ck_assert_str_eq(trace, "tick immediate timer again");
}

static size_t crowd;

static void leave_crowd(phase_t *phase, const phase_event *event, void *context) {
    crowd--;
}

static void lead_crowd(phase_t *phase, const phase_event *event, void *context) {
    phase_after(phase, 0, say, "inside");
}

static void after_crowd(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(crowd, 0);
    say_outcome(phase, event, context);
}

/* One dispatch cannot finish a phase that has too many callbacks, or too many bytes. */
static void interrupt_check_phase(size_t immediates, size_t payload_size) {
    static const char payload[64 << 10];
    struct pollfd descriptor = {.fd = phase_fd(loop), .events = POLLIN};

    phase_immediate(loop, lead_crowd, NULL);
    for (crowd = 0; crowd < immediates; crowd++)
        phase_set_payload(loop, phase_immediate(loop, leave_crowd, NULL), payload, payload_size);
    while (crowd == immediates && poll(&descriptor, 1, -1) == 1)
        ck_assert_int_eq(phase_dispatch(loop), 1);
    ck_assert_uint_gt(crowd, 0);

    trace[0] = '\0';
    set_more(loop, NULL, NULL);
    phase_microtask(loop, after_crowd, NULL);
}

START_TEST(jobs_from_outside_do_not_join_an_unfinished_phase) {
    for (int by_phase = 0; by_phase < 2; by_phase++) {
        phase_drain_by_phase(loop, by_phase);
        interrupt_check_phase(3000, 0);
        ck_assert_int_eq(run_under_poll(), 0);
        ck_assert_str_eq(trace, "tick ok@poll inside immediate timer");

        interrupt_check_phase(64, 60000);
        ASSERT_RUN(0, "tick ok@poll inside immediate timer");
    }
}

START_TEST(dispatch_does_not_block_and_the_descriptor_comes_to_rest) {
    struct pollfd descriptor = {.fd = phase_fd(loop), .events = POLLIN};
    phase_after(loop, HOUR, NULL, NULL);
    do
        ck_assert_int_eq(phase_dispatch(loop), 1);
    while (poll(&descriptor, 1, 0) == 1);
}

START_TEST(a_lost_daemon_fails_every_job) {
    phase_id job = phase_after(loop, HOUR, NULL, "caught");
    phase_catch(loop, job, say);
    phase_immediate(loop, lose_daemon, NULL);
    int status = phase_run(loop);
    ck_assert_int_lt(status, 0);
    ck_assert_str_eq(trace, "caught");
    ck_assert_ptr_nonnull(strstr(phase_error(loop), "daemon"));
    ck_assert_uint_eq(phase_immediate(loop, say, "late"), 0);
    ck_assert_int_eq(phase_run(loop), status);
}

START_TEST(a_lost_daemon_wakes_another_loop) {
    phase_after(loop, HOUR, NULL, NULL);
    phase_immediate(loop, lose_daemon, NULL);
    ck_assert_int_lt(run_under_poll(), 0);
}

START_TEST(a_failed_open_says_why) {
    setenv("PHASE_STATE_DIR", "/dev/null/state", true);
    phase_t *broken = phase_open();
    ck_assert_ptr_nonnull(strstr(phase_error(broken), "/dev/null/state"));
    ck_assert_int_lt(phase_run(broken), 0);
    phase_close(broken);
}

START_TEST(null_is_a_broken_handle) {
    ck_assert_uint_eq(phase_read(NULL, "file", say, "then"), 0);
    phase_finally(NULL, 1, say);
    phase_cancel(NULL, 1);
    phase_stop(NULL);
    ck_assert_int_eq(phase_set_count(NULL, 1, 1), -ENOMEM);
    ck_assert_int_eq(phase_run(NULL), -ENOMEM);
    ck_assert_ptr_nonnull(phase_error(NULL));
    phase_close(NULL);
}

int main(void) {
    return RUN_WITH_DAEMON(
        "handle", an_empty_loop_returns, stop_finishes_the_phase_and_keeps_the_rest,
        close_cancels_what_is_left, close_releases_every_descriptor, another_loop_can_drive_it,
        jobs_from_outside_do_not_join_an_unfinished_phase,
        dispatch_does_not_block_and_the_descriptor_comes_to_rest, a_lost_daemon_fails_every_job,
        a_lost_daemon_wakes_another_loop, a_failed_open_says_why, null_is_a_broken_handle);
}
