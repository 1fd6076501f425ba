/* Both ends of a connection, on one handle. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "fixture.h"

#define DOOR "door"
#define MUCH ((size_t)8 << 20)

static char much[MUCH];
static size_t received;
static phase_id reader;

static void say_type(phase_t *phase, const phase_event *event, void *context) {
    static const char *const types[] = {"",     "connected", "listening", "connection",
                                        "data", "end",       "drained",   "closed"};
    ck_assert_int_eq(event->phase, event->type == PHASE_SOCKET_CLOSED ? PHASE_CLOSE : PHASE_POLL);
    note(event->type == PHASE_SOCKET_DATA ? event->data : types[event->type]);
}

/* The listener ends before it accepts, which must not cost it the connection. */
static void accept_one(phase_t *phase, const phase_event *event, void *then) {
    if (event->type != PHASE_SOCKET_CONNECTION)
        return;
    phase_cancel(phase, event->id);
    reader = phase_accept(phase, event, (phase_callback *)then, NULL);
}

static phase_id connect_to(phase_callback *server, phase_callback *client) {
    phase_listen(loop, DOOR, accept_one, (void *)server);
    return phase_connect(loop, DOOR, client, NULL);
}

static void answer_after_end(phase_t *phase, const phase_event *event, void *context) {
    received += event->size;
    if (event->type == PHASE_SOCKET_END) {
        phase_send(phase, event->id, "bye", 3);
        phase_end(phase, event->id);
    }
}

START_TEST(a_side_that_has_ended_still_reads) {
    phase_id client = connect_to(answer_after_end, say_type);
    ck_assert(phase_send(loop, client, "early", 5));
    phase_end(loop, client);
    ASSERT_RUN(0, "connected bye end closed");
    ck_assert_uint_eq(received, 5);
}

static void count(phase_t *phase, const phase_event *event, void *context) {
    received += event->size;
    if (event->type == PHASE_SOCKET_END)
        phase_end(phase, event->id);
}

START_TEST(hanging_up_writes_all_first) {
    phase_id client = connect_to(count, say_type);
    ck_assert(!phase_send(loop, client, much, MUCH));
    phase_hang_up(loop, client);
    ASSERT_RUN(0, "connected drained closed");
    ck_assert_uint_eq(received, MUCH);
}

static void send_and_cancel(phase_t *phase, const phase_event *event, void *context) {
    phase_send(phase, event->id, much, MUCH);
    phase_cancel(phase, event->id);
}

START_TEST(a_cancel_drops_what_is_unwritten) {
    phase_finally(loop, connect_to(count, send_and_cancel), say_outcome);
    ASSERT_RUN(0, "cancelled@close");
    ck_assert_uint_lt(received, MUCH);
}

static void resume_reader(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_lt(received, MUCH / 2);
    note("resumed");
    phase_resume(phase, reader);
}

static void pause_at_first(phase_t *phase, const phase_event *event, void *context) {
    if (event->type == PHASE_SOCKET_CONNECTED) {
        phase_pause(phase, event->id);
        phase_after(phase, 50 * PHASE_MS, resume_reader, NULL);
    }
    count(phase, event, context);
}

START_TEST(a_paused_reader_holds_up_the_writer) {
    phase_id client = connect_to(pause_at_first, say_type);
    ck_assert(!phase_send(loop, client, much, MUCH));
    phase_end(loop, client);
    ASSERT_RUN(0, "connected resumed drained end closed");
    ck_assert_uint_eq(received, MUCH);
}

static void volley(phase_t *phase, const phase_event *event, void *context) {
    received += event->size;
    if (event->type == PHASE_SOCKET_END || received > MUCH)
        phase_end(phase, event->id);
    else if (event->type == PHASE_SOCKET_DATA)
        ck_assert(phase_send(phase, event->id, event->data, event->size));
}

START_TEST(what_is_written_no_longer_counts_as_unsent) {
    phase_send(loop, connect_to(volley, volley), much, 30000);
    ASSERT_RUN(0, "");
    ck_assert_uint_gt(received, MUCH);
}

START_TEST(a_connection_that_is_not_accepted_is_closed) {
    phase_unref(loop, phase_listen(loop, DOOR, NULL, NULL));
    phase_end(loop, phase_connect(loop, DOOR, say_type, NULL));
    ASSERT_RUN(0, "connected end closed");
}

START_TEST(misuse_fails_the_job) {
    phase_catch(loop, phase_accept(loop, NULL, NULL, NULL), say_outcome);
    phase_id bad = phase_connect(loop, NULL, NULL, NULL);
    phase_send(loop, bad, "x", 1);
    phase_catch(loop, bad, say_outcome);
    phase_id client = connect_to(count, NULL);
    phase_end(loop, client);
    phase_send(loop, client, "late", 4);
    phase_catch(loop, client, say_outcome);

    phase_id other = phase_immediate(loop, NULL, NULL);
    ck_assert(!phase_send(loop, other, "x", 1));
    ck_assert_int_eq(phase_set_retry(loop, other), -EINVAL);
    ASSERT_RUN(0, "EINVAL@pending EINVAL@pending EPIPE@pending");
}

START_TEST(hanging_up_stops_a_retry) {
    phase_id client = phase_connect(loop, DOOR, say_type, NULL);
    ck_assert_int_eq(phase_set_retry(loop, client), 0);
    phase_hang_up(loop, client);
    ASSERT_RUN(0, "closed");
}

static void send_second(phase_t *phase, const phase_event *event, void *client) {
    phase_send(phase, *(phase_id *)client, "second", 6);
    phase_hang_up(phase, *(phase_id *)client);
}

static void stop(phase_t *phase, const phase_event *event, void *context) {
    phase_stop(phase);
}

/* The timer's answer reaches the daemon while the first write still waits for `poll`. */
START_TEST(a_callback_does_not_overtake_an_earlier_write) {
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = DOOR};
    char text[16] = "";
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(server, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(server, 1), 0);

    phase_id client = phase_connect(loop, DOOR, NULL, NULL);
    phase_immediate(loop, stop, NULL);
    phase_after(loop, 0, send_second, &client);
    ASSERT_RUN(0, "");
    phase_send(loop, client, "first ", 6);
    ASSERT_RUN(0, "");

    int peer = accept(server, NULL, NULL);
    ck_assert_int_eq(recv(peer, text, sizeof(text) - 1, MSG_WAITALL), 12);
    ck_assert_str_eq(text, "first second");
    close(peer);
    close(server);
}

static void cancel_reader(phase_t *phase, const phase_event *event, void *context) {
    phase_cancel(phase, reader);
}

/* The timer's last event comes just before the connection's, in the same `close`. */
static void hang_up_behind_a_timer(phase_t *phase, const phase_event *event, void *context) {
    say_type(phase, event, context);
    if (event->type != PHASE_SOCKET_CONNECTED)
        return;
    phase_id timer = phase_after(phase, HOUR, NULL, NULL);
    phase_finally(phase, timer, cancel_reader);
    phase_cancel(phase, timer);
    phase_hang_up(phase, event->id);
}

START_TEST(a_cancel_overtakes_a_close_that_is_on_its_way) {
    phase_unref(loop, phase_listen(loop, DOOR, NULL, NULL));
    reader = phase_connect(loop, DOOR, hang_up_behind_a_timer, NULL);
    phase_finally(loop, reader, say_outcome);
    ASSERT_RUN(0, "connected cancelled@close");
}

int main(void) {
    return RUN_WITH_DAEMON("sockets", a_side_that_has_ended_still_reads,
                           hanging_up_writes_all_first, a_cancel_drops_what_is_unwritten,
                           a_paused_reader_holds_up_the_writer,
                           what_is_written_no_longer_counts_as_unsent,
                           a_connection_that_is_not_accepted_is_closed, misuse_fails_the_job,
                           hanging_up_stops_a_retry, a_cancel_overtakes_a_close_that_is_on_its_way,
                           a_callback_does_not_overtake_an_earlier_write);
}
