/* Binding, connecting to and removing a Unix socket's file. Each may hang, and runs on the pool. */
#pragma once

#include <sys/stat.h>

#include "job/job.h"
#include "job/setup.h"

/* It gets a descriptor to take over, or a negative errno, and the absolute path. */
typedef void SocketFileDone(Job *job, int fd, const char *path);

/* It lies in its job, and starts as zeros. */
typedef struct SocketFile {
    Job *job;
    ProtobufCBinaryData address;
    SocketFileDone *done; /* NULL if nobody wants the result */
    Work work;
    Strand strand;
    Setup setup;
    bool on_pool;
    int fd;
    struct stat bound; /* all zeros unless the job has made a file */
} SocketFile;

void socket_file_listen(SocketFile *file, Job *job, ProtobufCBinaryData address,
                        SocketFileDone *done);

/* The job's scope waits only for its first attempt. */
void socket_file_connect(SocketFile *file, Job *job, ProtobufCBinaryData address,
                         SocketFileDone *done);

/* Takes over the listening descriptor, and removes its file unless another has taken its place. */
void socket_file_remove(SocketFile *file, int fd);

/* `done` will not run, and what the call has made is undone. Does nothing if none is under way. */
void socket_file_cancel(SocketFile *file);
