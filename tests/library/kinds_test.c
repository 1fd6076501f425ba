/* idle, prepare, frame, pid, signal, on and emit from C. */
#include <signal.h>
#include <sys/wait.h>

#include "tests/library/fixture.h"

static void say_data(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_int_eq(event->phase, PHASE_POLL);
    ck_assert_uint_eq(strlen(event->data), event->size);
    note(event->size ? event->data : "empty");
}

static void say_reached(phase_t *phase, const phase_event *event, void *context) {
    note((char[]){(char)('0' + event->reached), '\0'});
}

static void stop_loop(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

static void set_each_kind(phase_t *phase, const phase_event *event, void *context) {
    phase_immediate(phase, say, "immediate");
    phase_emit(phase, "e", NULL, 0, say_outcome, NULL);
    phase_prepare(phase, say_outcome, NULL);
    phase_idle(phase, say, "idle");
    phase_idle(phase, say_outcome, NULL);
    phase_set_count(phase, phase_frame(phase, say_outcome, NULL), 2);
}

START_TEST(each_kind_has_its_phase) {
    phase_after(loop, 0, set_each_kind, NULL);
    ASSERT_RUN(0, "idle ok@prepare ok@prepare ok@poll immediate ok@check ok@check");
}

static void kill_child(phase_t *phase, const phase_event *event, void *child) {
    note("kill");
    kill(*(pid_t *)child, SIGKILL);
}

START_TEST(a_process_ends) {
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    while (child == 0)
        pause();
    phase_pid(loop, child, say_outcome, NULL);
    phase_frame(loop, kill_child, &child);
    ASSERT_RUN(0, "kill ok@poll");
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

static void signal_daemon(phase_t *phase, const phase_event *event, void *context) {
    kill(daemon_pid, SIGUSR1);
}

START_TEST(the_daemon_gets_a_signal) {
    phase_set_count(loop, phase_signal(loop, SIGUSR1, say_outcome, NULL), 1);
    phase_immediate(loop, signal_daemon, NULL);
    ASSERT_RUN(0, "ok@poll");
}

START_TEST(data_of_any_size_arrives_in_order) {
    phase_t *emitter = phase_open();

    phase_set_count(loop, phase_on(loop, "e", say_data, NULL), 4);
    phase_id skipped = phase_on(loop, "e", say, "cancelled");
    phase_set_count(loop, phase_on(loop, "e", say_data, NULL), 1);
    phase_immediate(loop, stop_loop, NULL);
    ASSERT_RUN(0, "");

    const char *words[] = {"a", "", "three", "d", "lost"};
    for (size_t i = 0; i < 5; i++)
        phase_emit(emitter, "e", words[i], strlen(words[i]), say_reached, NULL);
    ck_assert_int_eq(phase_run(emitter), 0);
    phase_close(emitter);
    phase_cancel(loop, skipped);
    ASSERT_RUN(0, "3 2 2 2 1 a a empty three d");
}

START_TEST(emits_that_travel_together_keep_their_own_fates) {
    static char huge[70000];

    phase_set_count(loop, phase_on(loop, "e", say_data, NULL), 3);
    phase_set_count(loop, phase_on(loop, "f", say_data, NULL), 1);
    phase_emit(loop, "e", "a", 1, NULL, NULL);
    phase_catch(loop, phase_emit(loop, "e", huge, sizeof(huge), NULL, NULL), say_outcome);
    phase_emit(loop, "e", "b", 1, NULL, NULL);
    phase_tick(loop, say, "tick");
    phase_emit(loop, "e", "c", 1, say_reached, NULL);
    phase_emit(loop, "e", "d", 1, say_reached, NULL);
    phase_emit(loop, "f", "other", 5, NULL, NULL);
    ASSERT_RUN(0, "tick a b c 1 0 other EINVAL@pending");
}

static void emit_and_stop(phase_t *phase, const phase_event *event, void *context) {
    phase_emit(phase, "e", "bye", 3, NULL, NULL);
    phase_stop(phase);
}

START_TEST(an_emit_that_was_sent_outlives_its_handle) {
    phase_t *emitter = phase_open();

    phase_set_count(loop, phase_on(loop, "e", say_data, NULL), 1);
    phase_immediate(loop, stop_loop, NULL);
    ASSERT_RUN(0, "");

    phase_immediate(emitter, emit_and_stop, NULL);
    ck_assert_int_eq(phase_run(emitter), 0);
    phase_close(emitter);
    ASSERT_RUN(0, "bye");
}

static void emit_and_stall(phase_t *phase, const phase_event *event, void *context) {
    phase_t *emitter = phase_open();
    phase_emit(emitter, "e", "heard", 5, NULL, NULL);
    ck_assert_int_eq(phase_run(emitter), 0);
    phase_close(emitter);
    stall(30 * PHASE_MS);
}

START_TEST(a_timeout_waits_behind_the_events_that_came_before_it) {
    for (uint32_t count = 1; count <= 2; count++) {
        phase_id listener = phase_on(loop, "e", say_data, NULL);
        phase_set_count(loop, listener, count);
        phase_set_timeout(loop, listener, 20 * PHASE_MS);
        phase_finally(loop, listener, say_outcome);
    }
    phase_immediate(loop, emit_and_stall, NULL);
    ASSERT_RUN(1, "heard ok@poll heard timeout@close");
}

START_TEST(bad_arguments_fail_their_jobs) {
    static char huge[70000];
    memset(huge, 'x', sizeof(huge) - 1);

    phase_catch(loop, phase_pid(loop, 0, say, "then"), say_outcome);
    phase_catch(loop, phase_signal(loop, SIGTERM, say, "then"), say_outcome);
    phase_catch(loop, phase_on(loop, NULL, say, "then"), say_outcome);
    phase_catch(loop, phase_on(loop, huge, say, "then"), say_outcome);
    phase_catch(loop, phase_emit(loop, "e", huge, sizeof(huge), say, "then"), say_outcome);
    phase_catch(loop, phase_emit(loop, "e", NULL, 1, say, "then"), say_outcome);
    ASSERT_RUN(0, "EINVAL@pending EINVAL@pending EINVAL@pending EINVAL@pending EINVAL@pending "
                  "EINVAL@pending");
}

int main(void) {
    return RUN_WITH_DAEMON(
        "kinds", each_kind_has_its_phase, a_process_ends, the_daemon_gets_a_signal,
        data_of_any_size_arrives_in_order, emits_that_travel_together_keep_their_own_fates,
        an_emit_that_was_sent_outlives_its_handle,
        a_timeout_waits_behind_the_events_that_came_before_it, bad_arguments_fail_their_jobs);
}
