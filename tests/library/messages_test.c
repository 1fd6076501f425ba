#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "fixture.h"

static phase_id worker;

static phase_id put(const char *text) {
    return phase_put(loop, "q", text, strlen(text), NULL, NULL);
}

static void drain(phase_callback *each, uint32_t window) {
    worker = phase_work(loop, "q", each, NULL);
    ck_assert_int_eq(phase_set_window(loop, worker, window), 0);
    ck_assert_int_eq(phase_set_drain(loop, worker), 0);
}

static void note_delivery(const phase_event *event) {
    char word[64];
    snprintf(word, sizeof(word), "%s%u", event->data, event->delivery.attempt);
    note(word);
}

static void echo(phase_t *phase, const phase_event *event, void *context) {
    note_delivery(event);
    phase_complete(phase, event->delivery, event->data, event->size, NULL, NULL);
}

static void say_data(phase_t *phase, const phase_event *event, void *context) {
    note(event->state == PHASE_JOB_OK ? event->data : event->errors);
}

START_TEST(a_producer_gets_the_result) {
    put("a");
    ck_assert_int_eq(phase_set_name(loop, put("b"), "named", false), 0);
    ck_assert_int_eq(phase_set_priority(loop, put("c"), 1), 0);
    ck_assert_int_eq(phase_set_delay(loop, put("d"), 10 * PHASE_MS), 0);
    drain(echo, 1);
    ASSERT_RUN(0, "c1 a1 b1 d1");
    phase_await(loop, "named", say_data, NULL);
    ASSERT_RUN(0, "c1 a1 b1 d1 b");
}
END_TEST

static uint64_t stored, confirmed;

static void count_stored(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(event->job, ++stored);
}

static void count_confirmed(phase_t *phase, const phase_event *event, void *context) {
    confirmed++;
}

static void check_number(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(event->size, sizeof(event->job));
    ck_assert_mem_eq(event->data, &event->job, event->size);
    phase_complete(phase, event->delivery, NULL, 0, count_confirmed, NULL);
}

START_TEST(each_of_a_batch_has_its_own_event) {
    static char large[(1 << 20) + 1];

    for (uint64_t id = 1; id <= 10000; id++) {
        phase_put(loop, "q", &id, sizeof(id), count_stored, NULL);
        if (id == 5000)
            phase_catch(loop, phase_put(loop, "q", large, sizeof(large), NULL, NULL), say_outcome);
    }
    drain(check_number, 777);
    ASSERT_RUN(0, "EINVAL@pending");
    ck_assert_uint_eq(stored, 10000);
    ck_assert_uint_eq(confirmed, 10000);
}
END_TEST

static void refuse(phase_t *phase, const phase_event *event, void *context) {
    note_delivery(event);
    phase_fail(phase, event->delivery, 3, "no", NULL, NULL);
}

START_TEST(a_failure_is_retried) {
    ck_assert_int_eq(phase_set_retries(loop, put("a"), 1, 0), 0);
    drain(refuse, 1);
    ASSERT_RUN(0, "a1 a2");
    phase_await(loop, "1", say_data, NULL);
    ASSERT_RUN(0, "a1 a2 no");
}
END_TEST

static phase_delivery held;

static void complete_held(phase_t *phase, const phase_event *event, void *context) {
    phase_catch(phase, phase_complete(phase, held, NULL, 0, say, "confirmed"), say_outcome);
}

static void hold_for_long(phase_t *phase, const phase_event *event, void *context) {
    held = event->delivery;
    note_delivery(event);
    ck_assert_int_eq(phase_extend(phase, worker, 1200 * PHASE_MS), 0);
    stall(700 * PHASE_MS);
    phase_after(phase, 900 * PHASE_MS, complete_held, NULL);
}

START_TEST(an_extension_and_then_heartbeats_keep_a_lease) {
    put("a");
    drain(hold_for_long, 1);
    phase_set_lease(loop, worker, 600 * PHASE_MS);
    ASSERT_RUN(0, "a1 confirmed");
}
END_TEST

static void hold(phase_t *phase, const phase_event *event, void *context) {
    held = event->delivery;
}

START_TEST(a_late_completion_is_refused) {
    phase_id message = put("a");
    phase_set_retries(loop, message, 0, 0);
    phase_set_attempt_timeout(loop, message, 500 * PHASE_MS);
    drain(hold, 1);
    phase_on_revoked(loop, worker, complete_held);
    ASSERT_RUN(0, "ESTALE@poll");
}
END_TEST

static void finish(phase_t *phase, const phase_event *event, void *context) {
    phase_finish(phase, worker);
    echo(phase, event, context);
}

static void cancel(phase_t *phase, const phase_event *event, void *context) {
    echo(phase, event, context);
    phase_cancel(phase, worker);
}

START_TEST(leaving_gives_back_the_rest_for_free) {
    put("a");
    put("b");
    put("c");
    drain(finish, 3);
    ASSERT_RUN(0, "a1");
    drain(cancel, 3);
    ASSERT_RUN(0, "a1 b1");
    drain(echo, 3);
    ASSERT_RUN(0, "a1 b1 c1");
}
END_TEST

static void restart_first(phase_t *phase, const phase_event *event, void *context) {
    if (event->job == 1) {
        kill_daemon();
        start_daemon();
        ck_assert_int_eq(phase_extend(phase, worker, HOUR), 0);
    }
    echo(phase, event, context);
}

START_TEST(a_worker_outlives_the_daemon) {
    put("a");
    put("b");
    ASSERT_RUN(0, "");
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    phase_catch(loop, phase_ready(loop, ends[0], PHASE_READABLE, NULL, NULL), say_outcome);
    drain(restart_first, 1);
    ASSERT_RUN(0, "a1 ECONNRESET@close b1");
}
END_TEST

static void set_a_timer(phase_t *phase, const phase_event *event, void *context) {
    phase_id timer = phase_cron(phase, "0 0 29 2 *", NULL, NULL);
    phase_set_timeout(phase, timer, PHASE_MS);
    phase_catch(phase, timer, say_outcome);
}

START_TEST(the_next_daemon_learns_the_zone) {
    setenv("TZ", "Nowhere/Land", true);
    put("a");
    set_a_timer(loop, NULL, NULL);
    ASSERT_RUN(0, "EINVAL@pending");
    unsetenv("TZ"); /* for the daemon */
    kill_daemon();
    start_daemon();
    setenv("TZ", "Nowhere/Land", true);
    drain(echo, 1);
    phase_finally(loop, worker, set_a_timer);
    ASSERT_RUN(0, "EINVAL@pending a1 EINVAL@pending");
}
END_TEST

static int dispatch(int fd) {
    ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
    return phase_dispatch(loop);
}

START_TEST(the_descriptor_stays_the_same) {
    int fd = phase_fd(loop);

    put("a");
    drain(hold, 1);
    while (!held.job)
        ck_assert_int_eq(dispatch(fd), 1);
    kill_daemon();
    for (int tries = 0; tries < 5; tries++)
        ck_assert_int_eq(dispatch(fd), 1);
    complete_held(loop, NULL, NULL);
    start_daemon(); /* it would fail, had the handle started one */
    while (dispatch(fd) > 0)
        continue;
    ck_assert_int_eq(phase_fd(loop), fd);
    ck_assert_str_eq(trace, "confirmed");
}
END_TEST

int main(void) {
    return RUN_WITH_DAEMON("messages", a_producer_gets_the_result,
                           each_of_a_batch_has_its_own_event, a_failure_is_retried,
                           an_extension_and_then_heartbeats_keep_a_lease,
                           a_late_completion_is_refused, leaving_gives_back_the_rest_for_free,
                           a_worker_outlives_the_daemon, the_next_daemon_learns_the_zone,
                           the_descriptor_stays_the_same);
}
