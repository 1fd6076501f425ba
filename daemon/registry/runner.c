#include <sys/socket.h>

#include "keeper/keeper.h"
#include "keeper/wrapper.h"
#include "registry/command.h"
#include "registry/registry.h"
#include "service/journal.h"

#define RECONNECT_PAUSE NS_PER_S

enum {
    PROMPT_RECONNECTS = 3 /* a keeper that we reach may be exiting at that moment */
};

#define KEEPER_REQUEST(CASE, member, value)                                         \
    (&(Pb__KeeperRequest){PROTOBUF_C_MESSAGE_INIT(&pb__keeper_request__descriptor), \
                          .body_case = PB__KEEPER_REQUEST__BODY_##CASE, .member = (value)})

static bool is_connected(const Runner *runner) {
    return runner->channel.watcher.fd >= 0;
}

static void disconnect(Registry *registry, int error) {
    Runner *runner = &registry->runner;

    if (is_connected(runner))
        channel_close(&runner->channel);
    task_stop(&runner->flush);
    if (runner->epoch)
        journal_say(LOG_WARNING, "lost the keeper process: %s", strerrordesc_np(-error));
    runner->epoch = 0;
    runner->keeper = NULL;
    runner->retiring = false;
    bool prompt = ++runner->failures <= PROMPT_RECONNECTS;
    if (!prompt)
        keeper_explain(-error, &runner->fault);
    if (runner->failures == PROMPT_RECONNECTS + 1)
        journal_say(LOG_ERR, "%s", runner->fault.message);
    loop_start_timer(registry->loop, &runner->reconnect,
                     clock_now() + (prompt ? 0 : RECONNECT_PAUSE));
}

static void on_reconnect(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, runner.reconnect.task);
    if (registry_count(registry, PB__STATE__STATE_RUNNING) > 0 ||
        registry_count(registry, PB__STATE__STATE_QUEUED) > 0)
        runner_is_ready(registry);
}

/* ---- Sending ---- */

static void on_flush(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, runner.flush);
    int r = channel_write(&registry->runner.channel);
    if (r < 0)
        disconnect(registry, r);
}

/* Losing the connection is the one way to take back a request that is half queued. */
static void send_request(Registry *registry, const Pb__KeeperRequest *request) {
    Runner *runner = &registry->runner;

    if (!is_connected(runner) || runner->retiring)
        return;
    int r = frame_put(&runner->channel.out, &request->base);
    if (r < 0)
        disconnect(registry, r);
    else
        loop_defer(registry->loop, &runner->flush);
}

static int send_start(Registry *registry, const Pb__Start *start, const FdList *streams) {
    if (streams) {
        FdList *copies = fd_list_new(streams->fds, streams->count);
        if (!copies)
            return -errno;
        channel_attach(&registry->runner.channel, copies);
    }
    send_request(registry, KEEPER_REQUEST(START, start, (Pb__Start *)start));
    return 0;
}

int runner_start(Registry *registry, const Pb__Start *start, const FdList *streams) {
    Pb__Start wrapped = *start;
    Arena scratch = {0};

    registry->runner.tried_retiring = false;
    int r = registry->runner.keeper ? 0 : wrapper_add(&wrapped, &scratch);
    if (r == 0)
        r = send_start(registry, &wrapped, streams);
    arena_free(&scratch);
    return r;
}

void runner_stop(Registry *registry, const Pb__Attempt *attempt) {
    send_request(registry, KEEPER_REQUEST(STOP, stop, (Pb__Attempt *)attempt));
}

void runner_withdraw_starts(JobQueue *queue) {
    LIST_EACH(Entry, entry, &queue->running, in_running) {
        Pb__Attempt attempt = PB__ATTEMPT__INIT;
        attempt.job = entry->id;
        attempt.number = entry->progress.attempts + 1;
        send_request(queue->registry, KEEPER_REQUEST(WITHDRAW, withdraw, &attempt));
    }
}

void runner_forget(Registry *registry, uint64_t job, uint32_t number) {
    Pb__Attempt attempt = PB__ATTEMPT__INIT;
    attempt.job = job;
    attempt.number = number;
    send_request(registry, KEEPER_REQUEST(FORGET, forget, &attempt));
}

/* ---- A keeper that an older or a more restricted daemon started ---- */

Shortfall runner_shortfall(const Runner *runner, const Pb__Caller *caller) {
    const Pb__ProcessSettings *parent = runner->keeper ? runner->keeper : &runner->own.message;
    return process_settings_shortfall(parent, caller->process);
}

static bool keeper_is_idle(Registry *registry) {
    LIST_EACH(JobQueue, queue, &registry->queues, link)
        if (!list_empty(&queue->running))
            return false;
    return true;
}

/* An idle keeper exits when it loses its daemon, and the next command starts a new one. */
static void retire_if_outdated(Registry *registry) {
    Runner *runner = &registry->runner;

    if (!runner->epoch || runner->tried_retiring ||
        (runner->keeper && !process_settings_shortfall(runner->keeper, &runner->own.message)) ||
        !keeper_is_idle(registry))
        return;
    runner->retiring = runner->tried_retiring = true;
    runner->epoch = 0;
    runner->keeper = NULL;
    task_stop(&runner->flush);
    channel_write(&runner->channel);
    shutdown(runner->channel.watcher.fd, SHUT_WR);
}

/* ---- Receiving ---- */

static void on_synced(Registry *registry, const Pb__Synced *synced) {
    Runner *runner = &registry->runner;

    arena_reset(&runner->keeper_arena);
    if (synced->process.len > 0)
        message_unpack(synced->process, &pb__process_settings__descriptor, &runner->keeper_arena,
                       &runner->keeper);
    runner->epoch = synced->epoch;
    runner->failures = 0;
    runner->fault.number = 0;
    LIST_EACH(JobQueue, queue, &registry->queues, link) {
        LIST_EACH(Entry, entry, &queue->running, in_running)
            command_reconcile(entry, synced->epoch);
        queue_unmark(queue);
    }
    late_output_count(registry);
    commits_resume(registry);
}

static int handle_next_reply(Registry *registry) {
    Arena arena = {0};
    ProtobufCMessage *message;

    int r =
        frame_take(&registry->runner.channel.in, &pb__keeper_reply__descriptor, &arena, &message);
    const Pb__KeeperReply *reply = r > 0 ? (Pb__KeeperReply *)message : NULL;
    if (reply && reply->body_case == PB__KEEPER_REPLY__BODY_RUN && reply->run->attempt)
        command_report(registry, reply->run);
    else if (reply && reply->body_case == PB__KEEPER_REPLY__BODY_SYNCED)
        on_synced(registry, reply->synced);
    else if (reply && reply->body_case == PB__KEEPER_REPLY__BODY_WITHDRAWN)
        command_withdrawn(registry, reply->withdrawn);
    else if (reply && reply->body_case == PB__KEEPER_REPLY__BODY_ECHO)
        send_request(registry, KEEPER_REQUEST(ECHO, echo, reply->echo));
    else if (reply && reply->body_case == PB__KEEPER_REPLY__BODY_LOG_GROWN)
        late_output_count_soon(registry);
    arena_free(&arena);
    return r;
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Registry *registry = CONTAINER_OF(watcher, Registry, runner.channel.watcher);
    Runner *runner = &registry->runner;

    int r = events & ~(uint32_t)EPOLLOUT ? channel_read(&runner->channel) : 0;
    while (r >= 0 && frame_ready(&runner->channel.in))
        r = handle_next_reply(registry);
    if (r >= 0)
        retire_if_outdated(registry);
    if (r < 0)
        disconnect(registry, r);
    else if (events & EPOLLOUT && is_connected(runner))
        loop_defer(registry->loop, &runner->flush);
}

/* ---- Connecting ---- */

static int connect_to_keeper(Registry *registry) {
    int fd = keeper_connect();
    if (fd < 0)
        return fd;

    LIST_EACH(JobQueue, queue, &registry->queues, link)
        LIST_EACH(Entry, entry, &queue->running, in_running)
            entry->confirmed = false;
    return channel_open(&registry->runner.channel, registry->loop, fd, on_ready);
}

bool runner_is_ready(Registry *registry) {
    Runner *runner = &registry->runner;

    if (!is_connected(runner) && !task_queued(&runner->reconnect.task)) {
        int r = connect_to_keeper(registry);
        if (r < 0)
            disconnect(registry, r);
    }
    return runner->epoch != 0;
}

void runner_init(Runner *runner) {
    *runner = (Runner){.channel.watcher.fd = -1};
    process_settings_read_with_privileges(&runner->own);
    task_init(&runner->flush, on_flush);
    task_init(&runner->reconnect.task, on_reconnect);
}

void runner_close(Registry *registry) {
    Runner *runner = &registry->runner;

    if (is_connected(runner)) {
        channel_write(&runner->channel);
        channel_close(&runner->channel);
    }
    arena_free(&runner->keeper_arena);
}
