/* A handle belongs to the process that opened it. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static pid_t child = -1;

static void assert_succeeds(pid_t process) {
    int status;
    ck_assert_int_eq(waitpid(process, &status, 0), process);
    ck_assert_int_eq(status, 0);
}

static void complete(phase_t *phase, const phase_event *event, void *context) {
    note(event->delivery.attempt == 1 ? "first" : "again");
    phase_complete(phase, event->delivery, NULL, 0, NULL, NULL);
}

static void put(void) {
    phase_set_retries(loop, phase_put(loop, "q", "", 0, NULL, NULL), 1, PHASE_MS);
}

START_TEST(each_use_in_a_child_fails_and_the_parent_goes_on) {
    phase_id worker = phase_work(loop, "q", complete, NULL);
    phase_id timer = phase_after(loop, HOUR, NULL, NULL);
    phase_finally(loop, timer, say_outcome);
    ck_assert_int_ge(phase_fd(loop), 0);
    ck_assert_int_eq(phase_dispatch(loop), 1);

    child = fork();
    if (child == 0) {
        bool told = strstr(phase_error(loop), "fork");
        phase_cancel(loop, timer);
        phase_finish(loop, worker);
        bool failed = phase_after(loop, 0, say, "child") == 0 && phase_run(loop) == -ECHILD &&
                      phase_dispatch(loop) == -ECHILD && phase_fd(loop) == -ECHILD &&
                      phase_extend(loop, worker, HOUR) == -ECHILD;
        phase_close(loop);
        phase_t *own = phase_open();
        phase_immediate(own, say, "own");
        _exit(told && failed && phase_run(own) == 0 && strcmp(trace, "own") == 0 ? 0 : 1);
    }
    assert_succeeds(child);

    phase_unref(loop, worker);
    phase_cancel(loop, timer);
    phase_set_name(loop, phase_put(loop, "q", "", 0, NULL, NULL), "m", false);
    phase_await(loop, "m", NULL, NULL);
    ASSERT_RUN(0, "cancelled@close first");
}

static void fork_here(phase_t *phase, const phase_event *event, void *context) {
    child = fork();
}

START_TEST(a_child_that_returns_from_a_callback_runs_no_other) {
    phase_immediate(loop, fork_here, NULL);
    phase_immediate(loop, say, "next");
    phase_after(loop, 10 * PHASE_MS, say, "later");
    int r = phase_run(loop);
    if (child == 0)
        _exit(r == -ECHILD && !*trace ? 0 : 1);
    assert_succeeds(child);
    ck_assert_int_eq(r, 0);
    ck_assert(strstr(trace, "next") && strstr(trace, "later"));
}

static int lifeline[2];

/* It holds all descriptors until the test ends. */
static void leave_a_child(void) {
    char byte;
    if (fork() == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &byte, 1));
    }
}

static void die(phase_t *phase, const phase_event *event, void *context) {
    leave_a_child();
    _exit(0);
}

static void stop(phase_t *phase, const phase_event *event, void *context) {
    leave_a_child();
    phase_stop(phase);
}

static phase_t *work_once(phase_callback *each) {
    phase_t *own = phase_open();
    phase_set_lease(own, phase_work(own, "q", each, NULL), HOUR);
    phase_run(own);
    return own;
}

static void put_for_others(void) {
    ck_assert_int_eq(pipe(lifeline), 0);
    put();
    ASSERT_RUN(0, "");
}

static void assert_delivered_again(void) {
    phase_set_drain(loop, phase_work(loop, "q", complete, NULL));
    ASSERT_RUN(0, "again");
}

START_TEST(a_dead_workers_lease_ends_though_its_child_lives) {
    put_for_others();
    child = fork();
    if (child == 0)
        work_once(die);
    assert_succeeds(child);
    assert_delivered_again();
}

START_TEST(so_does_that_of_a_closed_handle) {
    put_for_others();
    phase_close(work_once(stop));
    assert_delivered_again();
}

int main(void) {
    return RUN_WITH_DAEMON("fork", each_use_in_a_child_fails_and_the_parent_goes_on,
                           a_child_that_returns_from_a_callback_runs_no_other,
                           a_dead_workers_lease_ends_though_its_child_lives,
                           so_does_that_of_a_closed_handle);
}
