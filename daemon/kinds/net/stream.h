/*
 * A connection that is a job: what connect and accept share.
 *
 * A stream reads again only when its last chunks have been delivered, so a slow client slows the
 * peer and costs the daemon little. What the peer does not take yet waits in `out`, on the
 * scope's account, and the client learns from each event how much has left.
 */
#pragma once

#include "job/kind.h"

typedef struct SocketOperation {
    Job job;
    struct SocketOperation *next;
} SocketOperation;

typedef struct Stream {
    Job job;
    Watcher watcher;
    Buffer out;
    size_t charged;   /* of `out`, to the scope */
    uint64_t flushed; /* since the last event */
    uint64_t applied; /* operations */
    SocketOperation *early, *last_early;
    unsigned undelivered; /* chunks that it has read */
    bool open;
    bool half_open; /* it stays when the peer has ended */
    bool paused;
    bool tell_drained;
    bool peer_ended;
    bool ending, ended; /* our side: asked for, and done */
    bool closing;
    bool overrun; /* it was written to after its end */
} Stream;

/* Takes over a connected socket, and reports `connected`. */
void stream_open(Stream *stream, int fd, ProtobufCBinaryData address);

/*
 * Does what the client asks, also before the stream is open. An answer overtakes a submission that
 * waits for `poll`, but bytes must keep their order. So operations are numbered, and one that comes
 * early waits for those before it.
 */
void stream_submit(Stream *stream, SocketOperation *operation);

/* For a Kind. */
bool stream_describe(const QueuedEvent *queued, Pb__Event *event);
bool stream_report(Job *job, Pb__Event *event);
bool stream_cancel(Job *job);
void stream_release(Job *job);

/* ---- For any job that has sockets ---- */

/* False if the job is over. */
bool socket_notify(Job *job, Pb__SocketEvent type, ProtobufCBinaryData bytes);
void socket_describe(const QueuedEvent *queued, Pb__Event *event);

/* Reads one chunk, which lasts until the next call and is empty at the end. 0 or an errno. */
int socket_read(const Job *job, int fd, ProtobufCBinaryData *ret);

#define SOCKET_EVENT(name) PB__SOCKET_EVENT__SOCKET_EVENT_##name
