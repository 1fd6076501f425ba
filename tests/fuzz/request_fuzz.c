/*
 * The bytes of one connection, through the daemon's own client, loop and jobs. No input can reach
 * outside this process: fuzz.mk has the linker put each __wrap_ function in the real one's place.
 */
#include <endian.h>
#include <sys/socket.h>

#include "common/calendar/zone.h"
#include "engine/engine.h"
#include "kinds/kinds.h"
#include "server/client.h"
#include "tests/fuzz/fuzz.h"

enum {
    MOST_COPIES = 8, /* more are valid, but slow */
    LAST_TURNS = 8,
};

static Runtime runtime;
static Places places;
static Server server = {.runtime = &runtime, .places = &places};

/* ---- The fence ---- */

const Kind *__real_kind_of(const Pb__Job *spec);
const Kind *__wrap_kind_of(const Pb__Job *spec);
int __real_client_handle(Client *client, Arena *arena, const Pb__Request *request);
int __wrap_client_handle(Client *client, Arena *arena, const Pb__Request *request);
int __wrap_zone_find(const char *chosen, const char *variable, Zone *ret, Fault *fault);
void __wrap_engine_submit(Engine *engine, Request *request);

/* A steer can only write to a connection, and none is ever made. */
static bool stays_inside(const Kind *kind) {
    static const Kind *const kinds[] = {&timer_kind,     &immediate_kind, &tick_kind,
                                        &microtask_kind, &cancel_kind,    &idle_kind,
                                        &frame_kind,     &prepare_kind,   &on_kind,
                                        &emit_kind,      &observe_kind,   &socket_operation_kind};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (kind == kinds[i])
            return true;
    return false;
}

static void fail_at_once(Job *job) {
    Fault fault;
    fault_set(&fault, EPERM, "this kind is only validated");
    job_fail(job, &fault);
}

const Kind *__wrap_kind_of(const Pb__Job *spec) {
    static Kind inert[UINT8_MAX];
    const Kind *kind = __real_kind_of(spec);

    if (!kind || stays_inside(kind))
        return kind;
    inert[spec->kind_case] = (Kind){
        .size = sizeof(Job), .bulk = kind->bulk, .validate = kind->validate, .start = fail_at_once};
    return &inert[spec->kind_case];
}

int __wrap_client_handle(Client *client, Arena *arena, const Pb__Request *request) {
    switch (request->body_case) {
    case PB__REQUEST__BODY_STATUS:
    case PB__REQUEST__BODY_SHUTDOWN:
    case PB__REQUEST__BODY_SHUTDOWN_IF_IDLE:
    case PB__REQUEST__BODY_RENEW:
        return 0; /* these need a store */
    case PB__REQUEST__BODY_JOB:
        if (request->job->copies <= LIMIT_COPIES)
            request->job->copies = MIN(request->job->copies, MOST_COPIES);
        break;
    default:
        break;
    }
    return __real_client_handle(client, arena, request);
}

/* There is no engine. An observer's subscription waits unseen until it is withdrawn. */
void __wrap_engine_submit(Engine *engine, Request *request) {
    static List unseen = LIST_INIT(unseen);

    request->handed_over = false;
    list_append(&unseen, &request->done.link);
}

/* A zone's name is a path. */
int __wrap_zone_find(const char *chosen, const char *variable, Zone *ret, Fault *fault) {
    *ret = zone_fixed(0);
    return 0;
}

/* ---- The client's side ---- */

typedef struct Peer {
    int fd;
    Buffer in;
    uint64_t place; /* of the last event: its iteration and phase */
    bool dismissed;
} Peer;

static void check_reply(Peer *peer, const Pb__Reply *reply) {
    assert(!peer->dismissed && reply->body_case != PB__REPLY__BODY__NOT_SET);
    if (reply->body_case == PB__REPLY__BODY_FATAL) {
        assert(*reply->fatal->code && *reply->fatal->message);
        peer->dismissed = true;
    } else if (reply->body_case == PB__REPLY__BODY_REFUSAL) {
        assert(reply->refusal->step > 0 && *reply->refusal->cause);
    } else if (reply->body_case == PB__REPLY__BODY_EVENT) {
        const Pb__Event *event = reply->event;
        uint64_t place = event->iteration * LOOP_PHASES + event->phase;
        assert(place >= peer->place);
        peer->place = place;
        assert(event->n_ids > 0 && event->payloads.len % event->n_ids == 0);
        assert((event->status == PB__STATUS__STATUS_ERROR) == (event->error != NULL));
        assert(event->status == PB__STATUS__STATUS_OK || event->last);
    }
}

static void read_replies(Peer *peer) {
    uint8_t bytes[4096];

    for (ssize_t size; (size = recv(peer->fd, bytes, sizeof(bytes), 0)) > 0;)
        assert(buffer_append(&peer->in, bytes, (size_t)size) == 0);
    while (frame_ready(&peer->in)) {
        Arena arena = {0};
        ProtobufCMessage *reply;
        assert(frame_take(&peer->in, &pb__reply__descriptor, &arena, &reply) == 1);
        check_reply(peer, (Pb__Reply *)reply);
        arena_free(&arena);
    }
}

static void do_nothing(Task *task) {
}

/* With a task at hand, the loop does not block. */
static void turn_loop(void) {
    static Task task;
    task_init(&task, do_nothing);
    loop_defer(&runtime.loop, &task);
    assert(loop_iterate(&runtime.loop) == 0);
}

/* One frame at a time, so that an answer can meet its Turn. */
static void converse(Peer *peer, const uint8_t *data, size_t size) {
    for (size_t part; size > 0 && !peer->dismissed; data += part, size -= part) {
        uint32_t announced = 0;
        memcpy(&announced, data, MIN(size, sizeof(announced)));
        part = MIN(size, sizeof(announced) + le32toh(announced));
        send(peer->fd, data, part, MSG_NOSIGNAL);
        turn_loop();
        read_replies(peer);
    }
    for (int i = 0; i < LAST_TURNS && !list_empty(&runtime.loop.tasks); i++) {
        turn_loop();
        read_replies(peer);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    runtime.kind_of = kind_of;
    runtime.topics = MAP_BY_NAME;
    list_init(&runtime.observers);
    list_init(&server.clients);
    assert(zones_open() == 0 && loop_init(&runtime.loop) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int ends[2];

    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    Peer peer = {.fd = ends[0]};
    client_open(&server, ends[1]);
    converse(&peer, data, size);

    close(peer.fd);
    buffer_free(&peer.in);
    while (server.client_count > 0 || !list_empty(&runtime.loop.tasks))
        turn_loop();
    assert(runtime.jobs == 0 && list_empty(&runtime.observers));
    assert(wheel_earliest(&runtime.loop.wheel) == NEVER);
    return 0;
}
