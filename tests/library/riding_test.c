/* phase_ride_through(). */
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

static int64_t began;

static void restart(phase_t *phase, const phase_event *event, void *context) {
    kill_daemon();
    stall(400 * PHASE_MS);
    start_daemon();
}

static void lose_daemon(phase_t *phase, const phase_event *event, void *context) {
    kill_daemon();
}

static void ride(phase_callback *interruption) {
    phase_ride_through(loop, 0, say, "lost");
    phase_immediate(loop, interruption, NULL);
}

static void set_second_timer(phase_t *phase, const phase_event *event, void *context) {
    phase_after(phase, 200 * PHASE_MS, say, "new");
}

/* Set afresh, the first would fire after the second. */
START_TEST(a_timer_keeps_its_deadline) {
    phase_ride_through(loop, 0, set_second_timer, NULL);
    phase_after(loop, 300 * PHASE_MS, say, "old");
    phase_immediate(loop, restart, NULL);
    ASSERT_RUN(0, "old new");
}
END_TEST

static void beat(phase_t *phase, const phase_event *event, void *context) {
    static uint64_t beats;

    beats += 1 + event->missed;
    ck_assert_int_ge(now() - began, (int64_t)beats * 50 * PHASE_MS);
    if (!*trace)
        restart(phase, event, NULL);
    note("beat");
}

START_TEST(beats_keep_their_grid_and_their_count) {
    began = now();
    phase_ride_through(loop, 0, NULL, NULL);
    phase_set_count(loop, phase_every(loop, 50 * PHASE_MS, beat, NULL), 3);
    ASSERT_RUN(0, "beat beat beat");
}
END_TEST

static void changed(phase_t *phase, const phase_event *event, void *context) {
    note(event->missed_changes ? "missed" : event->path);
    if (!event->missed_changes) {
        phase_cancel(phase, event->id);
        phase_emit(phase, "e", NULL, 0, NULL, NULL);
        return;
    }
    ck_assert_int_eq(mkdir("../d/new", 0700), 0);
}

START_TEST(watches_and_listeners_are_set_again) {
    ck_assert_int_eq(mkdir("d", 0700), 0);
    ride(restart);
    phase_watch(loop, "d", changed, NULL);
    ck_assert_int_eq(chdir("d"), 0);
    phase_set_count(loop, phase_on(loop, "e", say, "heard"), 1);
    ASSERT_RUN(0, "lost missed d/new heard");
}
END_TEST

static void listening(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_CONNECTION) {
        note("connection");
        phase_cancel(phase, event->id);
    } else if (*trace) {
        phase_id peer = phase_connect(phase, "./socket", NULL, NULL);
        phase_unref(phase, peer);
    } else {
        restart(phase, event, NULL);
    }
}

START_TEST(a_socket_listens_again) {
    phase_ride_through(loop, 0, say, "lost");
    phase_listen(loop, "./socket", listening, NULL);
    ASSERT_RUN(0, "lost connection");
}
END_TEST

START_TEST(what_cannot_be_repeated_fails) {
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    ride(restart);
    phase_catch(loop, phase_ready(loop, ends[0], PHASE_READABLE, NULL, NULL), say_outcome);
    ASSERT_RUN(0, "lost ECONNRESET@close");
    phase_immediate(loop, say, "again");
    ASSERT_RUN(0, "lost ECONNRESET@close again");
}
END_TEST

START_TEST(a_timeout_holds_with_no_daemon) {
    ride(lose_daemon);
    phase_id timer = phase_after(loop, HOUR, NULL, NULL);
    phase_set_timeout(loop, timer, PHASE_SECONDS);
    phase_catch(loop, timer, say_outcome);
    ASSERT_RUN(0, "lost timeout@close");
}
END_TEST

static void write_soon(phase_t *phase, const phase_event *event, void *context) {
    phase_id write = phase_write(phase, "late", "x", 1, NULL, NULL);

    phase_set_timeout(phase, write, PHASE_MS);
    phase_catch(phase, write, say_outcome);
}

START_TEST(so_does_that_of_a_job_begun_meanwhile_which_then_never_runs) {
    phase_ride_through(loop, 0, write_soon, NULL);
    phase_immediate(loop, lose_daemon, NULL);
    phase_id timer = phase_after(loop, HOUR, NULL, NULL);
    phase_set_timeout(loop, timer, PHASE_SECONDS);
    phase_catch(loop, timer, say_outcome);
    ASSERT_RUN(0, "timeout@close timeout@close");

    start_daemon();
    phase_write(loop, "later", "x", 1, NULL, NULL);
    ck_assert_int_eq(phase_run(loop), 0);
    ck_assert_int_eq(access("later", F_OK), 0);
    ck_assert_int_eq(access("late", F_OK), -1);
}
END_TEST

START_TEST(it_gives_up_after_its_patience) {
    phase_ride_through(loop, 50 * PHASE_MS, NULL, NULL);
    phase_immediate(loop, lose_daemon, NULL);
    phase_catch(loop, phase_after(loop, HOUR, NULL, NULL), say_outcome);
    ASSERT_RUN(-ECONNRESET, "ECONNRESET@close");
}
END_TEST

START_TEST(a_worker_makes_its_handle_ride) {
    phase_unref(loop, phase_work(loop, "q", NULL, NULL));
    phase_after(loop, 300 * PHASE_MS, say, "timer");
    phase_immediate(loop, restart, NULL);
    ASSERT_RUN(0, "timer");
}
END_TEST

static uint64_t answered;

/* The handle's connection is the only one that this process has. */
static int daemon_socket(void) {
    struct ucred peer;

    for (int fd = STDERR_FILENO + 1; fd < 100; fd++)
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0)
            return fd;
    ck_abort_msg("there is no connection");
}

static void count_put(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(event->job, ++answered);
}

/* The stall gives the daemon time to store them, and their answers are then dropped unread. */
START_TEST(puts_that_were_cut_off_are_stored_once) {
    char unread[4096];

    phase_ride_through(loop, 0, say, "lost");
    phase_immediate(loop, NULL, NULL);
    ASSERT_RUN(0, "");
    for (int i = 0; i < 300; i++)
        phase_put(loop, i % 100 ? "q" : "r", "x", 1, count_put, NULL);
    ck_assert_int_ge(phase_dispatch(loop), 0);
    stall(200 * PHASE_MS);
    kill_daemon();
    while (recv(daemon_socket(), unread, sizeof(unread), MSG_DONTWAIT) > 0)
        continue;
    start_daemon();
    ASSERT_RUN(0, "lost");
    phase_put(loop, "q", "x", 1, count_put, NULL);
    ASSERT_RUN(0, "lost");
    ck_assert_uint_eq(answered, 301);
}
END_TEST

int main(void) {
    return RUN_WITH_DAEMON(
        "riding", a_timer_keeps_its_deadline, beats_keep_their_grid_and_their_count,
        watches_and_listeners_are_set_again, a_socket_listens_again, what_cannot_be_repeated_fails,
        a_timeout_holds_with_no_daemon, so_does_that_of_a_job_begun_meanwhile_which_then_never_runs,
        it_gives_up_after_its_patience, a_worker_makes_its_handle_ride,
        puts_that_were_cut_off_are_stored_once);
}
