/* phase_close() loses no settlement, and calls nothing cancelled that has taken effect. */
#include <signal.h>
#include <unistd.h>

#include "fixture.h"

static phase_delivery held;

static void hold(phase_t *phase, const phase_event *event, void *context) {
    held = event->delivery;
    phase_stop(phase);
}

static void say_status(phase_t *phase, const phase_event *event, void *context) {
    note(event->status == PHASE_OK ? "ok" : event->message);
}

static void say_result(phase_t *phase, const phase_event *event, void *context) {
    note(event->state == PHASE_JOB_OK ? event->data : event->errors);
}

static phase_t *take_a_message(void) {
    phase_t *worker = phase_open();
    phase_id put = phase_put(worker, "q", "", 0, NULL, NULL);
    phase_set_name(worker, put, "m", false);
    phase_set_retries(worker, put, 0, PHASE_MS);
    phase_work(worker, "q", hold, NULL);
    ck_assert_int_eq(phase_run(worker), 0);
    return worker;
}

START_TEST(a_completion_is_sent_and_a_write_is_not) {
    phase_t *worker = take_a_message();
    phase_finally(worker, phase_write(worker, "file", "", 0, say, "then"), say_outcome);
    phase_finally(worker, phase_complete(worker, held, "done", 4, say, "then"), say_status);
    phase_close(worker);
    phase_await(loop, "m", say_result, NULL);
    ASSERT_RUN(0, "ok cancelled@close done");
    ck_assert_int_eq(access("file", F_OK), -1);
}

START_TEST(a_reason_is_mended) {
    phase_t *worker = take_a_message();
    phase_fail(worker, held, 1, "caf\xe9", NULL, NULL);
    phase_close(worker);
    phase_await(loop, "m", say_result, NULL);
    ASSERT_RUN(0, "caf?");
}

START_TEST(what_has_taken_effect_is_reported) {
    phase_t *producer = phase_open();
    for (int i = 0; i < 2; i++)
        phase_finally(producer, phase_put(producer, "q", "", 0, NULL, NULL), say_status);
    phase_finally(producer, phase_emit(producer, "e", "", 0, NULL, NULL), say_status);
    kill(daemon_pid, SIGSTOP);
    ck_assert_int_ge(phase_dispatch(producer), 0);
    kill(daemon_pid, SIGCONT);
    phase_close(producer);
    ck_assert_str_eq(trace, "ok ok ok");
}

START_TEST(a_stopped_daemon_does_not_hang_it) {
    phase_t *worker = take_a_message();
    kill(daemon_pid, SIGSTOP);
    phase_complete(worker, held, NULL, 0, NULL, NULL);
    phase_close(worker);
    ck_assert_int_eq(kill(daemon_pid, SIGCONT), 0);
}

int main(void) {
    return RUN_WITH_DAEMON("close", a_completion_is_sent_and_a_write_is_not, a_reason_is_mended,
                           what_has_taken_effect_is_reported, a_stopped_daemon_does_not_hang_it);
}
