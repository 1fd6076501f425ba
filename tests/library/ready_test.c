/* phase_ready(). */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "fixture.h"

static int ends[2];

static void make_pipe(const char *contents) {
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    ck_assert_int_eq(write(ends[1], contents, strlen(contents)), (ssize_t)strlen(contents));
}

static void take_byte(phase_t *phase, const phase_event *event, void *context) {
    char byte[2] = "";
    ck_assert_int_eq(event->phase, PHASE_POLL);
    ck_assert_int_eq(read(ends[0], byte, 1), 1);
    note(byte);
}

static void say_ready(phase_t *phase, const phase_event *event, void *expected) {
    ck_assert_uint_eq(event->ready, *(unsigned *)expected);
    note("ready");
}

static void feed(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_int_eq(write(ends[1], "x", 1), 1);
}

static void pass_iterations(uint32_t count) {
    phase_set_count(loop, phase_every(loop, 0, NULL, NULL), count);
}

START_TEST(it_fires_while_there_is_data_and_never_after) {
    make_pipe("abc");
    for (int i = 0; i < 2; i++) /* the second would be stale if both were checked at once */
        phase_unref(loop, phase_ready(loop, ends[0], PHASE_READABLE, take_byte, NULL));
    pass_iterations(20);
    ASSERT_RUN(0, "a b c");
}

START_TEST(it_waits_for_data) {
    make_pipe("");
    phase_set_count(loop, phase_ready(loop, ends[0], PHASE_READABLE, take_byte, NULL), 3);
    phase_set_count(loop, phase_every(loop, PHASE_MS, feed, NULL), 3);
    ASSERT_RUN(0, "x x x");
}

START_TEST(a_regular_file_is_always_ready) {
    unsigned both = PHASE_READABLE | PHASE_WRITABLE;
    int fd = open("file", O_RDWR | O_CREAT, 0600);
    phase_set_count(loop, phase_ready(loop, fd, both, say_ready, &both), 2);
    close(fd); /* the job has its own */
    ASSERT_RUN(0, "ready ready");
}

START_TEST(a_bad_descriptor_fails_only_its_job) {
    make_pipe("a");
    phase_catch(loop, phase_ready(loop, -1, PHASE_READABLE, NULL, NULL), say_outcome);
    phase_catch(loop, phase_ready(loop, ends[1], 0, NULL, NULL), say_outcome);
    phase_set_count(loop, phase_ready(loop, ends[0], PHASE_READABLE, take_byte, NULL), 1);
    ck_assert_str_eq(trace, "");
    ASSERT_RUN(0, "a EBADF@pending EINVAL@pending");
}

START_TEST(the_copy_closes_with_the_job) {
    unsigned hung_up = PHASE_READABLE | PHASE_HANGUP;
    make_pipe("");
    phase_id never = phase_ready(loop, ends[1], PHASE_READABLE, say, "never");
    phase_set_timeout(loop, never, PHASE_MS);
    phase_catch(loop, never, say_outcome);
    close(ends[1]);
    phase_set_count(loop, phase_ready(loop, ends[0], PHASE_READABLE, say_ready, &hung_up), 1);
    ck_assert_int_eq(phase_run(loop), 0);
    ck_assert_ptr_nonnull(strstr(trace, "@close ready"));
}

static void read_own_pipe(phase_t *phase, const phase_event *event, void *fd) {
    char byte;
    ck_assert_int_eq(read(*(int *)fd, &byte, 1), 1);
    phase_cancel(phase, event->id);
}

START_TEST(each_of_many_jobs_gets_its_own_descriptor) {
    static int readers[200];
    for (size_t i = 0; i < 200; i++) {
        make_pipe(i % 3 ? "" : "x");
        readers[i] = ends[0];
        phase_id job = phase_ready(loop, ends[0], PHASE_READABLE, read_own_pipe, &readers[i]);
        if (i % 3)
            phase_unref(loop, job);
        phase_immediate(loop, NULL, NULL);
    }
    ASSERT_RUN(0, "");
}

START_TEST(a_signalfd_is_refused) {
    sigset_t signals;
    sigemptyset(&signals);
    phase_id job = phase_ready(loop, signalfd(-1, &signals, 0), PHASE_READABLE, say, "then");
    phase_catch(loop, job, say_outcome);
    ASSERT_RUN(0, "EINVAL@pending");
}

int main(void) {
    return RUN_WITH_DAEMON("ready", it_fires_while_there_is_data_and_never_after, it_waits_for_data,
                           a_regular_file_is_always_ready, a_bad_descriptor_fails_only_its_job,
                           a_signalfd_is_refused, the_copy_closes_with_the_job,
                           each_of_many_jobs_gets_its_own_descriptor);
}
