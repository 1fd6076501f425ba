#include "server/client.h"

#include "proto/limits.h"

static void client_free(Client *client) {
    submission_discard(client->submission);
    caller_drop(client->caller);
    scope_close(client->scope);
    buffer_free(&client->run.ids);
    buffer_free(&client->run.payloads);
    buffer_free(&client->run.part_sizes);
    buffer_free(&client->run.parts);
    loop_close(&client->server->runtime->loop, &client->process);
    task_stop(&client->flush);
    task_stop(&client->backlog);
    if (client->asks_status)
        *client->asks_status = NULL;
    list_remove(&client->link);
    client->server->client_count--;

    /* It learns from the end of the stream that the process is gone, and its lock with it. */
    if (client->awaits_shutdown) {
        loop_watch(client->channel.loop, &client->channel.watcher, 0);
        client->channel.watcher.fd = -1;
    }
    channel_close(&client->channel);
    if (client->on_closed)
        client->on_closed(client);
    free(client);
}

static void say_why_and_free(Client *client) {
    Pb__Error error = error_message(client->fault.number, client->fault.message);
    frame_put(&client->channel.out, &REPLY(FATAL, fatal, &error)->base);
    channel_write(&client->channel);
    client_free(client);
}

int client_refuse(Client *client) {
    if (client->beyond_limit == EMFILE)
        return fault_set(&client->fault, EMFILE,
                         "the daemon has no descriptor left for another client");
    return fault_set(&client->fault, EUSERS, "the daemon has reached its limit of %u clients",
                     LIMIT_CLIENTS);
}

void client_dismiss(Client *client) {
    if (client->awaits_shutdown) {
        channel_write(&client->channel);
        client_free(client);
    } else if (client->server->lost.number) { /* to the next daemon its ids may mean other jobs */
        fault_set(&client->fault, ESTALE, "lost the daemon: %s", client->server->lost.message);
        say_why_and_free(client);
    } else {
        fault_set(&client->fault, ECONNRESET, "lost the daemon: it was told to stop");
        say_why_and_free(client);
    }
}

static void note_growth(Client *client, const Buffer *buffer, size_t former_capacity) {
    if (buffer->capacity > former_capacity)
        runtime_note_growth(client->server->runtime, buffer->capacity - former_capacity);
}

void client_send(Client *client, const Pb__Reply *reply) {
    Buffer *out = &client->channel.out;

    if (client->fault.number)
        return;
    Buffer *data = client->scope->event_data;
    size_t capacity = out->capacity;
    int r;
    if (data)
        r = frame_put_around(out, &reply->base, data);
    else
        r = frame_put(out, &reply->base);
    note_growth(client, out, capacity);
    if (r < 0)
        fault_system(&client->fault, -r, "the daemon cannot send a reply");
    else if (buffer_size(out) > LIMIT_CLIENT_OUTPUT)
        fault_set(&client->fault, ENOBUFS, "the client has left more than %zu MiB unread",
                  LIMIT_CLIENT_OUTPUT / MIB);

    if (buffer_size(out) > LIMIT_CLIENT_UNREAD || client->fault.number)
        lane_hold(&client->scope->lane, HOLD_FOR_READING);
    loop_defer(client->channel.loop, &client->flush);
}

/* What it has submitted still starts, if nothing but time is in the way. epoll then tells again. */
static void on_hang_up(Client *client) {
    const Scope *scope = client->scope;
    unsigned uncommitted = client->submission ? 1 : 0;
    bool has_submitted = scope->queued_submissions > uncommitted || !list_empty(&scope->held);
    bool goes_on = task_queued(&scope->lane.turn) || scope_awaits_setups(scope);

    if (!task_queued(&client->backlog) && !(has_submitted && goes_on))
        client_free(client);
}

void client_flush(Client *client) {
    Lane *lane = &client->scope->lane;

    task_stop(&client->flush);
    if (client->scope->failure == -EDQUOT) /* LIMIT_CLIENT_MEMORY */
        fault_set(&client->fault, EDQUOT, "the client's jobs are beyond their limit of 1 GiB");
    else if (client->scope->failure)
        fault_system(&client->fault, -client->scope->failure, "the daemon cannot keep the jobs");

    if (client->fault.number)
        say_why_and_free(client);
    else if (scope_awaits_setups(client->scope) && !lane->loop->stopped)
        return; /* the lane has a turn after them, which flushes */
    else if (channel_write(&client->channel) < 0)
        on_hang_up(client);
    else if (lane->holds & HOLD_FOR_READING && buffer_size(&client->channel.out) == 0)
        lane_release(lane, HOLD_FOR_READING);
}

static void on_flush(Task *task) {
    client_flush(CONTAINER_OF(task, Client, flush));
}

static void handle_next_frame(Client *client) {
    Arena arena = {0};
    ProtobufCMessage *request;

    int r = frame_take(&client->channel.in, &pb__request__descriptor, &arena, &request);
    if (r > 0)
        client_handle(client, &arena, (Pb__Request *)request);
    else if (r == -EMSGSIZE)
        fault_set(&client->fault, -r, "a frame is beyond the limit of %zu bytes", LIMIT_FRAME);
    else if (r == -EBADMSG)
        fault_set(&client->fault, -r, "a frame is not a valid phase.v1.Request");
    else if (r < 0)
        fault_system(&client->fault, -r, "the daemon cannot unpack a request");
    arena_free(&arena);

    if (fd_lists_unclaimed(&client->channel.received, &client->channel.in) && !client->fault.number)
        fault_set(&client->fault, EPROTO, "descriptors came that no job claims");
}

static inline void handle_frames(Client *client) {
    for (TimeSlice slice = {0}; frame_ready(&client->channel.in);) {
        if (client->fault.number || client->scope->failure || client->asks_status)
            break;
        if (!time_slice_step(&slice)) {
            loop_defer(client->channel.loop, &client->backlog);
            break;
        }
        handle_next_frame(client);
    }
}

static void on_backlog(Task *task) {
    Client *client = CONTAINER_OF(task, Client, backlog);

    handle_frames(client);
    if (client->fault.number)
        client_flush(client);
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Client *client = CONTAINER_OF(watcher, Client, channel.watcher);

    if (client->asks_status) /* the answer's flush has it watched again */
        loop_watch(client->channel.loop, watcher, 0);
    if (task_queued(&client->backlog) || client->asks_status)
        return;
    size_t capacity = client->channel.in.capacity;
    int r = 0;
    if (events != EPOLLOUT)
        r = channel_read(&client->channel);
    note_growth(client, &client->channel.in, capacity);
    if (r == -ETOOMANYREFS) {
        fault_set(&client->fault, EPROTO, "one frame came with several sets of descriptors");
    } else if (r == -ECONNRESET) {
        on_hang_up(client);
        return;
    } else if (r < 0) {
        client_free(client);
        return;
    }
    if (client->channel.received.first)
        client_screen_descriptors(client);
    handle_frames(client);
    if (events & EPOLLOUT || client->fault.number)
        client_flush(client);
}

Client *client_open(Server *server, int fd) {
    Client *client = malloc(sizeof(*client));
    if (!client) {
        close(fd);
        return NULL;
    }
    *client = (Client){.server = server, .process.fd = -1, .opened = clock_now()};
    task_init(&client->flush, on_flush);
    task_init(&client->backlog, on_backlog);
    list_append(&server->clients, &client->link);
    server->client_count++;

    client->scope = scope_new(server->runtime, &client_scope_hooks, client);
    if (channel_open(&client->channel, &server->runtime->loop, fd, on_ready) < 0 ||
        !client->scope || lane_add_wheel(&client->scope->lane) < 0) {
        client_free(client);
        return NULL;
    }
    client->scope->client_pid = socket_peer(fd).pid;
    return client;
}
