#include "kinds/net/stream.h"

#include <sys/socket.h>

#define SWAMPED_CHUNK (4 * KIB)

/* Chunks that share a round trip to the client. Its socket takes this much in one write. */
#define READ_AHEAD (3 * LIMIT_SOCKET_CHUNK)

bool socket_notify(Job *job, Pb__SocketEvent type, ProtobufCBinaryData bytes) {
    QueuedEvent *queued = job_queue_event(job, bytes.data, bytes.len);
    if (queued)
        queued->type = type;
    return queued;
}

void socket_describe(const QueuedEvent *queued, Pb__Event *event) {
    event->type = queued->type;
    if (event->type == SOCKET_EVENT(DATA)) {
        event->has_data_case = PB__EVENT__HAS_DATA_DATA;
        event->data = bytes_of(queued->bytes, queued->size);
    } else {
        event->address = bytes_of(queued->bytes, queued->size);
    }
}

int socket_read(const Job *job, int fd, ProtobufCBinaryData *ret) {
    static uint8_t chunk[LIMIT_SOCKET_CHUNK];

    ssize_t size = recv(fd, chunk, job_is_swamped(job) ? SWAMPED_CHUNK : sizeof(chunk), 0);
    *ret = bytes_of(chunk, (size_t)MAX(size, 0));
    return size < 0 ? -errno : 0;
}

static Loop *loop_of(const Stream *stream) {
    return &job_runtime(&stream->job)->loop;
}

/* An idle connection keeps no buffer. */
static void drop_output(Stream *stream) {
    scope_refund(job_scope(&stream->job), stream->charged);
    stream->charged = 0;
    buffer_free(&stream->out);
}

bool stream_cancel(Job *job) {
    Stream *stream = (Stream *)job;

    if (stream->open)
        loop_close(loop_of(stream), &stream->watcher);
    stream->open = false;
    drop_output(stream);
    return true;
}

static void drop_first_early(Stream *stream) {
    SocketOperation *first = stream->early;
    stream->early = first->next;
    job_drop(&first->job);
}

void stream_release(Job *job) {
    Stream *stream = (Stream *)job;

    stream_cancel(job); /* it may have been written to, and never started */
    while (stream->early)
        drop_first_early(stream);
}

static void fail(Stream *stream, int error, const char *verb) {
    Fault fault;

    fault_system(&fault, -error, "cannot %s the connection", verb);
    stream->job.batch->kind->cancel(&stream->job);
    job_fail(&stream->job, &fault);
}

static void finish(Stream *stream) {
    stream->job.batch->kind->cancel(&stream->job);
    job_finish(&stream->job, QUEUE_CLOSE);
}

/* One that is closing reads and drops, or a peer that answers each write might never take more. */
static bool may_read(const Stream *stream) {
    return !stream->peer_ended && (stream->closing || !(stream->paused || stream->undelivered));
}

/*
 * Does what has become due, and sets what to wait for. Most chunks are delivered before the loop
 * next asks the kernel, so it goes on watching for input until some comes that it cannot take.
 */
static void advance(Stream *stream, bool unwanted_input) {
    bool empty = buffer_size(&stream->out) == 0;

    if (stream->job.state != JOB_ACTIVE)
        return;
    if (stream->overrun) {
        fail(stream, -EPIPE, "write after the end of");
        return;
    }
    if (!stream->open) {
        if (empty && stream->closing)
            finish(stream);
        return;
    }

    if (empty && stream->tell_drained) {
        stream->tell_drained = false;
        socket_notify(&stream->job, SOCKET_EVENT(DRAINED), bytes_of(NULL, 0));
    }
    if (empty && stream->ending && !stream->ended) {
        stream->ended = true;
        shutdown(stream->watcher.fd, SHUT_WR);
    }
    if (empty &&
        (stream->closing || (stream->peer_ended && (stream->ended || !stream->half_open)))) {
        finish(stream);
        return;
    }

    bool input = may_read(stream) || (stream->watcher.events & EPOLLIN && !unwanted_input);
    int r = loop_watch(loop_of(stream), &stream->watcher,
                       (input ? EPOLLIN : 0) | (empty ? 0 : EPOLLOUT));
    if (r < 0)
        fail(stream, r, "wait for");
}

/* Whether more may be waiting. */
static bool receive_chunk(Stream *stream) {
    ProtobufCBinaryData chunk;

    int r = socket_read(&stream->job, stream->watcher.fd, &chunk);
    if (r < 0) {
        if (r != -EAGAIN)
            fail(stream, r, "read from");
        return false;
    }
    stream->peer_ended = chunk.len == 0;
    if (stream->closing)
        return false;
    stream->undelivered++;
    return socket_notify(&stream->job, chunk.len ? SOCKET_EVENT(DATA) : SOCKET_EVENT(END), chunk) &&
           chunk.len == LIMIT_SOCKET_CHUNK;
}

static void receive(Stream *stream) {
    while (receive_chunk(stream) && job_scope(&stream->job)->queued_event_memory < READ_AHEAD)
        continue;
}

/* How many bytes the kernel took. */
static size_t transmit(Stream *stream, const void *bytes, size_t size) {
    ssize_t sent = send(stream->watcher.fd, bytes, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        fail(stream, -errno, "write to");
    stream->flushed += (size_t)MAX(sent, 0);
    return (size_t)MAX(sent, 0);
}

static void flush(Stream *stream) {
    size_t size = buffer_size(&stream->out);
    size_t sent = transmit(stream, buffer_data(&stream->out), size);

    if (sent == size)
        drop_output(stream);
    else
        buffer_consume(&stream->out, sent);
}

static void on_ready(Watcher *watcher, uint32_t events) {
    Stream *stream = CONTAINER_OF(watcher, Stream, watcher);
    bool input = events & ~(uint32_t)EPOLLOUT, wanted = may_read(stream);

    if (input && wanted)
        receive(stream);
    if (events & ~(uint32_t)EPOLLIN && buffer_size(&stream->out) > 0)
        flush(stream);
    advance(stream, input && !wanted);
}

void stream_open(Stream *stream, int fd, ProtobufCBinaryData address) {
    stream->watcher = (Watcher){.fd = fd, .ready = on_ready};
    stream->open = true;
    socket_notify(&stream->job, SOCKET_EVENT(CONNECTED), address);
    advance(stream, false);
}

static void write_or_keep(Stream *stream, ProtobufCBinaryData data) {
    Scope *scope = job_scope(&stream->job);
    size_t sent = 0;

    if (stream->ending) {
        stream->overrun = true;
        return;
    }
    if (stream->open && buffer_size(&stream->out) == 0)
        sent = transmit(stream, data.data, data.len);
    if (stream->job.state > JOB_ACTIVE)
        return;
    if (buffer_append(&stream->out, data.data + sent, data.len - sent) < 0)
        scope_fail(scope, -ENOMEM);
    else if (scope_charge(scope, stream->out.capacity - stream->charged))
        stream->charged = stream->out.capacity;
}

static void apply(Stream *stream, const Pb__Steer *spec) {
    if (stream->job.state > JOB_ACTIVE || stream->closing)
        return;
    if (spec->data.len > 0)
        write_or_keep(stream, spec->data);
    if (spec->tell_drained)
        stream->tell_drained = true;

    if (spec->action == PB__STEER__ACTION__ACTION_END)
        stream->ending = true;
    else if (spec->action == PB__STEER__ACTION__ACTION_CLOSE)
        stream->closing = true;
    else if (spec->action == PB__STEER__ACTION__ACTION_PAUSE)
        stream->paused = true;
    else if (spec->action == PB__STEER__ACTION__ACTION_RESUME)
        stream->paused = false;
    advance(stream, false);
}

static bool apply_if_next(Stream *stream, const SocketOperation *operation) {
    const Pb__Steer *spec = job_spec(&operation->job)->steer;

    if (spec->serial > stream->applied + 1)
        return false;
    stream->applied++;
    apply(stream, spec);
    return true;
}

void stream_submit(Stream *stream, SocketOperation *operation) {
    if (!apply_if_next(stream, operation)) {
        job_hold(&operation->job);
        if (stream->early)
            stream->last_early->next = operation;
        else
            stream->early = operation;
        stream->last_early = operation;
    }
    while (stream->early && apply_if_next(stream, stream->early))
        drop_first_early(stream);
}

bool stream_describe(const QueuedEvent *queued, Pb__Event *event) {
    Stream *stream = (Stream *)queued->job;

    socket_describe(queued, event);
    event->flushed = stream->flushed;
    stream->flushed = 0;
    if (event->type == SOCKET_EVENT(DATA)) {
        stream->undelivered--;
        advance(stream, false);
    }
    return true;
}

bool stream_report(Job *job, Pb__Event *event) {
    event->type = SOCKET_EVENT(CLOSED);
    return true;
}
