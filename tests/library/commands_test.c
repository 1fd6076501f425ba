/* phase_exec(), its policies, and phase_await(). */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

#define SHELL(script) ((const char *const[]){"sh", "-c", script, NULL})

static void say_result(phase_t *phase, const phase_event *event, void *context) {
    char result[256];
    snprintf(result, sizeof(result), "%d[%s][%s]", event->exit_code, event->data, event->errors);
    note(result);
}

static phase_id run(const char *const argv[]) {
    phase_id job = phase_exec(loop, argv, say_result, NULL);
    phase_catch(loop, job, say_result);
    phase_finally(loop, job, say_outcome);
    ck_assert_int_eq(phase_set_queue(loop, job, "serial"), 0);
    return job;
}

START_TEST(success_and_failure_both_have_the_output) {
    run(SHELL("printf out; printf err >&2"));
    ASSERT_RUN(0, "0[out][err] ok@poll");
    *trace = '\0';
    run(SHELL("printf why >&2; exit 3"));
    ASSERT_RUN(0, "3[][why] ECHILD@pending");
    *trace = '\0';
    run((const char *const[]){"no-such-program", NULL});
    ASSERT_RUN(0, "127[][] ENOENT@pending");
}

START_TEST(each_command_has_the_process_as_it_was_at_the_call) {
    setenv("WORD", "one", 1);
    umask(027);
    run(SHELL("printf %s $WORD $(umask)"));
    setenv("WORD", "two", 1);
    run(SHELL("printf %s $WORD"));
    ck_assert_int_eq(mkdir("inner", 0700) | chdir("inner"), 0);
    phase_stat(loop, ".", NULL, NULL);
    run(SHELL("printf %s $WORD ${PWD##*/}"));
    ASSERT_RUN(0, "0[one0027][] ok@poll 0[two][] ok@poll 0[twoinner][] ok@poll");
}

static void check_cut(phase_t *phase, const phase_event *event, void *context) {
    ck_assert(event->cut);
    ck_assert_uint_eq(event->size, 1 << 20);
    note("cut");
}

START_TEST(long_output_is_cut_and_says_so) {
    phase_exec(loop, SHELL("head -c 3000000 /dev/zero"), check_cut, NULL);
    ASSERT_RUN(0, "cut");
}

START_TEST(policies_apply) {
    phase_id job = run(SHELL("cat; test $PHASE_ATTEMPT = 3"));
    ck_assert_int_eq(phase_set_retries(loop, job, 2, 0), 0);
    ck_assert_int_eq(phase_set_stdin(loop, job, "in", 2), 0);
    ASSERT_RUN(0, "0[in][] ok@poll");

    *trace = '\0';
    ck_assert_int_eq(phase_set_attempt_timeout(loop, run(SHELL("exec sleep 99")), PHASE_MS), 0);
    ASSERT_RUN(0, "143[][] timeout@close");
    ck_assert_int_eq(phase_set_queue(loop, phase_immediate(loop, NULL, NULL), "q"), -EINVAL);
}

static void cancel_job(phase_t *phase, const phase_event *event, void *job) {
    phase_cancel(phase, *(phase_id *)job);
}

START_TEST(a_cancel_ends_the_job_only_when_the_process_is_gone) {
    ck_assert_int_eq(mkfifo("pid", 0600), 0);
    phase_id job = run(SHELL("echo $$ >pid.copy; echo >pid; exec sleep 99"));
    phase_read(loop, "pid", cancel_job, &job);
    ASSERT_RUN(0, "cancelled@close");

    char line[32];
    FILE *file = fopen("pid.copy", "r");
    ck_assert_ptr_nonnull(fgets(line, sizeof(line), file));
    fclose(file);
    ck_assert_int_eq(kill((pid_t)strtol(line, NULL, 10), 0), -1);
}

static void say_state(phase_t *phase, const phase_event *event, void *context) {
    char result[64];
    snprintf(result, sizeof(result), "%d:%d:%d", (int)event->job, event->state == PHASE_JOB_SKIPPED,
             event->exit_code);
    note(result);
}

START_TEST(detached_commands_outlive_the_handle) {
    phase_id first = phase_exec(loop, SHELL("exit 7"), NULL, NULL);
    phase_id second = phase_exec(loop, SHELL("true"), NULL, NULL);
    ck_assert_int_eq(phase_set_detached(loop, first) | phase_set_name(loop, first, "first", false) |
                         phase_set_detached(loop, second) |
                         phase_set_after(loop, second, "first", false),
                     0);
    ASSERT_RUN(0, "");
    phase_close(loop);

    loop = phase_open();
    phase_await(loop, "first", say_state, NULL);
    ASSERT_RUN(0, "1:0:7");
    phase_await(loop, "2", say_state, NULL);
    phase_catch(loop, phase_await(loop, "3", NULL, NULL), say_outcome);
    ck_assert_int_eq(phase_run(loop), 0);
    ck_assert(strstr(trace, "2:1:-1") && strstr(trace, "ENOENT@pending"));
}

START_TEST(a_missing_argv_fails_the_job) {
    phase_finally(loop, phase_exec(loop, NULL, NULL, NULL), say_outcome);
    ASSERT_RUN(1, "EINVAL@pending");
}

int main(void) {
    return RUN_WITH_DAEMON("commands", success_and_failure_both_have_the_output,
                           each_command_has_the_process_as_it_was_at_the_call,
                           long_output_is_cut_and_says_so, policies_apply,
                           a_cancel_ends_the_job_only_when_the_process_is_gone,
                           detached_commands_outlive_the_handle, a_missing_argv_fails_the_job);
}
