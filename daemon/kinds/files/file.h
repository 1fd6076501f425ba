/*
 * What read, write and stat share.
 *
 * A client's file jobs run on the pool one after the other, so a read sees the write before it.
 * Files are opened without blocking. If one is a FIFO or a device that is not ready, the job
 * leaves the pool and waits in the loop, where it costs no thread and can be cancelled.
 */
#pragma once

#include "job/kind.h"

/* Begins the name of a file that is about to replace another. */
#define TEMPORARY_PREFIX ".phased-"

typedef struct FileJob FileJob;

typedef struct FileAction {
    const char *verb;
    /* On a thread. It may leave `stream.fd` open and return -EAGAIN. */
    int (*perform)(FileJob *file, const char *path);
    /* In the loop, each time that descriptor is ready, until it returns anything but -EAGAIN. */
    int (*resume)(FileJob *file);
    uint32_t resume_events;
} FileAction;

struct FileJob {
    Job job;
    const FileAction *action;
    ProtobufCBinaryData path;
    Work work;
    Watcher stream;
    Buffer data;     /* the result */
    size_t backlog;  /* how much of it counts against the strand */
    size_t charged;  /* and how much against the scope */
    int result;      /* 0 or a negative errno */
    const char *why; /* in place of the errno's own text */
    bool on_pool;
};

void file_start(FileJob *file, const FileAction *action, ProtobufCBinaryData path);
bool file_cancel(Job *job);
void file_release(Job *job);

/* Like open(2), but it never blocks and never reaches the daemon's own descriptors. */
int file_open(FileJob *file, const char *path, int flags, mode_t mode);

/* Follows an absolute path's last name. Unlike realpath(3), also to a file not yet made. */
int file_follow_links(char path[static PATH_MAX]);
