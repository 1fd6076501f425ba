#include "kinds/net/socket_file.h"

#include <assert.h>

#include "common/socket.h"

static void resolve_path(const SocketFile *file, char ret[static PATH_MAX]) {
    caller_resolve(job_step(file->job)->caller, file->address, ret);
}

static size_t bind_path(Work *work) {
    SocketFile *file = CONTAINER_OF(work, SocketFile, work);
    char path[PATH_MAX];

    resolve_path(file, path);
    file->fd = socket_listen(path, caller_file_mode(job_step(file->job)->caller));
    if (file->fd >= 0)
        lstat(path, &file->bound);
    return 0;
}

static size_t connect_path(Work *work) {
    SocketFile *file = CONTAINER_OF(work, SocketFile, work);
    char path[PATH_MAX];

    resolve_path(file, path);
    file->fd = socket_connect(path, SOCK_NONBLOCK);
    return 0;
}

/* The descriptor is closed last, so that no other file can get its inode's number before. */
static size_t unlink_path(Work *work) {
    SocketFile *file = CONTAINER_OF(work, SocketFile, work);
    char path[PATH_MAX];
    struct stat now;

    resolve_path(file, path);
    if (lstat(path, &now) == 0 && now.st_dev == file->bound.st_dev &&
        now.st_ino == file->bound.st_ino)
        unlink(path);
    fd_close(&file->fd);
    return 0;
}

static void on_done(Task *task) {
    SocketFile *file = CONTAINER_OF(task, SocketFile, work.done);
    Job *job = file->job;
    int fd = fd_take(&file->fd);
    char path[PATH_MAX];

    file->on_pool = false;
    setup_end(&file->setup);
    if (file->done) {
        resolve_path(file, path);
        file->done(job, fd, path);
    } else if (fd >= 0 && S_ISSOCK(file->bound.st_mode)) {
        socket_file_remove(file, fd);
    } else {
        fd_close(&fd);
    }
    job_drop(job);
}

static void submit(SocketFile *file, size_t (*run)(Work *work), SocketFileDone *done) {
    assert(!file->on_pool);
    file->on_pool = true;
    file->done = done;
    file->work = (Work){.run = run, .done.run = on_done};
    strand_init(&file->strand, 0);
    job_hold(file->job);
    pool_submit(&job_runtime(file->job)->pool, &file->strand, &file->work);
}

static void begin(SocketFile *file, Job *job, ProtobufCBinaryData address) {
    file->job = job;
    file->address = address;
    setup_begin(&file->setup, job_scope(job));
}

void socket_file_listen(SocketFile *file, Job *job, ProtobufCBinaryData address,
                        SocketFileDone *done) {
    begin(file, job, address);
    submit(file, bind_path, done);
}

void socket_file_connect(SocketFile *file, Job *job, ProtobufCBinaryData address,
                         SocketFileDone *done) {
    if (!file->job)
        begin(file, job, address);
    submit(file, connect_path, done);
}

void socket_file_remove(SocketFile *file, int fd) {
    shutdown(fd, SHUT_RDWR); /* so it refuses at once, and a new listener may replace it */
    file->fd = fd;
    setup_begin(&file->setup, job_scope(file->job));
    submit(file, unlink_path, NULL);
}

void socket_file_cancel(SocketFile *file) {
    if (!file->on_pool || !file->done)
        return;
    file->done = NULL;
    setup_end(&file->setup);
    if (pool_cancel(&job_runtime(file->job)->pool, &file->work)) {
        file->on_pool = false;
        job_drop(file->job);
    }
}
