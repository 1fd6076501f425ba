#include "engine/commands/keeper_client.h"

#include <sys/socket.h>

#include "engine/commands/command.h"
#include "engine/queue.h"
#include "keeper/keeper.h"
#include "keeper/wrapper.h"
#include "service/journal.h"

#define RECONNECT_PAUSE NS_PER_S

enum {
    PROMPT_RECONNECTS = 3 /* a keeper that we reach may be exiting at that moment */
};

#define KEEPER_REQUEST(CASE, member, value)                                         \
    (&(Pb__KeeperRequest){PROTOBUF_C_MESSAGE_INIT(&pb__keeper_request__descriptor), \
                          .body_case = PB__KEEPER_REQUEST__BODY_##CASE, .member = (value)})

static bool is_connected(const KeeperClient *keeper) {
    return keeper->channel.watcher.fd >= 0;
}

static void disconnect(Engine *engine, int error) {
    KeeperClient *keeper = &engine->keeper;
    uint64_t pause = 0;

    if (is_connected(keeper))
        channel_close(&keeper->channel);
    task_stop(&keeper->flush);
    if (keeper->epoch)
        journal_say(LOG_WARNING, "lost the keeper process: %s", strerrordesc_np(-error));
    keeper->epoch = 0;
    keeper->settings = NULL;
    keeper->retiring = false;
    if (++keeper->failures > PROMPT_RECONNECTS) {
        keeper_explain(-error, &keeper->fault);
        pause = RECONNECT_PAUSE;
    }
    if (keeper->failures == PROMPT_RECONNECTS + 1)
        journal_say(LOG_ERR, "%s", keeper->fault.message);
    loop_start_timer(&engine->loop, &keeper->reconnect, clock_now() + pause);
}

static void on_reconnect(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, keeper.reconnect.task);

    if (engine->counts.running_commands > 0)
        keeper_is_ready(engine);
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        queue_mark_runnable(queue);
}

/* ---- Sending ---- */

static void on_flush(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, keeper.flush);

    int r = channel_write(&engine->keeper.channel);
    if (r < 0)
        disconnect(engine, r);
}

/* Losing the connection is the one way to take back a request that is half queued. */
static void send_request(Engine *engine, const Pb__KeeperRequest *request) {
    KeeperClient *keeper = &engine->keeper;

    if (!is_connected(keeper) || keeper->retiring)
        return;
    int r = frame_put(&keeper->channel.out, &request->base);
    if (r < 0)
        disconnect(engine, r);
    else
        loop_defer(&engine->loop, &keeper->flush);
}

void keeper_flush(Engine *engine) {
    if (!task_queued(&engine->keeper.flush))
        return;
    task_stop(&engine->keeper.flush);
    on_flush(&engine->keeper.flush);
}

int keeper_start(Engine *engine, const Pb__Start *start, const FdList *streams) {
    AUTO_ARENA Arena scratch = {0};
    Pb__Start wrapped = *start;

    engine->keeper.tried_retiring = false;
    if (!engine->keeper.settings && (start->stop_signal || start->merge || start->memory))
        return -KEEPER_TOO_OLD;
    int r = engine->keeper.settings ? 0 : wrapper_add(&wrapped, &scratch);
    if (r < 0)
        return r;
    if (streams) {
        FdList *copies = fd_list_new(streams->fds, streams->count);
        if (!copies)
            return -errno;
        channel_attach(&engine->keeper.channel, copies);
    }
    send_request(engine, KEEPER_REQUEST(START, start, &wrapped));
    return 0;
}

void keeper_stop(Engine *engine, Pb__Attempt attempt) {
    send_request(engine, KEEPER_REQUEST(STOP, stop, &attempt));
}

void keeper_set_paused(Engine *engine, Pb__Attempt attempt, bool paused) {
    if (paused)
        send_request(engine, KEEPER_REQUEST(PAUSE, pause, &attempt));
    else
        send_request(engine, KEEPER_REQUEST(RESUME, resume, &attempt));
}

void keeper_kill(Engine *engine, Pb__Attempt attempt, int signal) {
    Pb__Kill kill = PB__KILL__INIT;

    kill.attempt = &attempt;
    kill.signal = (uint32_t)signal;
    send_request(engine, KEEPER_REQUEST(KILL, kill, &kill));
}

void keeper_withdraw(Engine *engine, Pb__Attempt attempt) {
    send_request(engine, KEEPER_REQUEST(WITHDRAW, withdraw, &attempt));
}

void keeper_forget(Engine *engine, Pb__Attempt attempt) {
    send_request(engine, KEEPER_REQUEST(FORGET, forget, &attempt));
}

/* ---- A keeper that an older or a more restricted daemon started ---- */

Shortfall keeper_shortfall(const Engine *engine, const Pb__Caller *caller) {
    const Pb__ProcessSettings *settings = engine->keeper.settings;
    return process_settings_shortfall(settings ? settings : engine->options.process,
                                      caller->process);
}

/* An idle keeper exits when it loses its daemon, and the next command starts a new one. */
static void retire_if_outdated(Engine *engine) {
    KeeperClient *keeper = &engine->keeper;
    bool is_outdated =
        !keeper->settings || process_settings_shortfall(keeper->settings, engine->options.process);

    if (!keeper->epoch || keeper->tried_retiring || !is_outdated ||
        engine->counts.running_commands > 0)
        return;
    keeper->retiring = keeper->tried_retiring = true;
    keeper->epoch = 0;
    keeper->settings = NULL;
    task_stop(&keeper->flush);
    channel_write(&keeper->channel);
    shutdown(keeper->channel.watcher.fd, SHUT_WR);
}

/* ---- Receiving ---- */

static void on_synced(KeeperClient *keeper, const Pb__Synced *synced) {
    arena_reset(&keeper->arena);
    if (synced->process.len > 0)
        message_unpack(synced->process, &pb__process_settings__descriptor, &keeper->arena,
                       &keeper->settings);
    keeper->epoch = synced->epoch;
    keeper->failures = 0;
    keeper->fault.number = 0;
}

static int handle_next_reply(Engine *engine) {
    KeeperClient *keeper = &engine->keeper;
    AUTO_ARENA Arena arena = {0};
    ProtobufCMessage *message;

    int r = frame_take(&keeper->channel.in, &pb__keeper_reply__descriptor, &arena, &message);
    if (r <= 0)
        return r;
    const Pb__KeeperReply *reply = (Pb__KeeperReply *)message;
    if (reply->body_case == PB__KEEPER_REPLY__BODY_SYNCED)
        on_synced(keeper, reply->synced);
    if (reply->body_case == PB__KEEPER_REPLY__BODY_ECHO)
        send_request(engine, KEEPER_REQUEST(ECHO, echo, reply->echo));
    else
        keeper->on_reply(engine, reply);
    return 0;
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Engine *engine = CONTAINER_OF(watcher, Engine, keeper.channel.watcher);
    KeeperClient *keeper = &engine->keeper;

    int r = events & ~(uint32_t)EPOLLOUT ? channel_read(&keeper->channel) : 0;
    while (r >= 0 && frame_ready(&keeper->channel.in))
        r = handle_next_reply(engine);
    if (r < 0) {
        disconnect(engine, r);
        return;
    }
    retire_if_outdated(engine);
    if (events & EPOLLOUT && is_connected(keeper))
        loop_defer(&engine->loop, &keeper->flush);
}

/* ---- Connecting ---- */

static int connect_to_keeper(Engine *engine) {
    int fd = keeper_connect();
    if (fd < 0)
        return fd;

    LIST_EACH(JobQueue, queue, &engine->queues, link)
        LIST_EACH(Command, command, &queue->running, running.link)
            command->running.confirmed = false;
    return channel_open(&engine->keeper.channel, &engine->loop, fd, on_ready);
}

bool keeper_is_ready(Engine *engine) {
    KeeperClient *keeper = &engine->keeper;

    if (!is_connected(keeper) && !task_queued(&keeper->reconnect.task)) {
        int r = connect_to_keeper(engine);
        if (r < 0)
            disconnect(engine, r);
    }
    return keeper->epoch != 0;
}

static void on_recovery_over(Task *task) {
    engine_wake(CONTAINER_OF(task, Engine, keeper.recovery.task));
}

void keeper_client_init(Engine *engine,
                        void (*on_reply)(Engine *engine, const Pb__KeeperReply *reply)) {
    KeeperClient *keeper = &engine->keeper;

    *keeper = (KeeperClient){.channel.watcher.fd = -1, .on_reply = on_reply};
    task_init(&keeper->flush, on_flush);
    task_init(&keeper->reconnect.task, on_reconnect);
    task_init(&keeper->recovery.task, on_recovery_over);
}

void keeper_client_close(Engine *engine) {
    KeeperClient *keeper = &engine->keeper;

    if (is_connected(keeper)) {
        channel_write(&keeper->channel);
        channel_close(&keeper->channel);
    }
    arena_free(&keeper->arena);
}
