#include "kinds/files/file.h"

#include "common/open.h"

int file_open(FileJob *file, const char *path, int flags, mode_t mode) {
    int fd = open_for_caller(path, flags, mode);
    if (fd >= 0)
        return fd;

    int error = errno;
    if (error == ELOOP && access(path, F_OK) == 0)
        file->why = "it leads to a descriptor under /proc, which would be the daemon's own";
    return -error;
}

int file_follow_links(char path[static PATH_MAX]) {
    for (int links = 0; links < MAXSYMLINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof(target));
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? 0 : -errno;

        char *place = target[0] == '/' ? path : strrchr(path, '/') + 1;
        if (place - path + length >= PATH_MAX)
            return -ENAMETOOLONG;
        *(char *)mempcpy(place, target, (size_t)length) = '\0';
    }
    return -ELOOP;
}

static void finish(FileJob *file) {
    Fault fault;

    loop_close(&job_runtime(&file->job)->loop, &file->stream);
    if (file->result == 0) {
        job_finish(&file->job, QUEUE_POLL);
        return;
    }
    if (file->why)
        fault_set(&fault, -file->result, "cannot %s %.*s: %s", file->action->verb,
                  BYTES_ARGS(file->path), file->why);
    else
        fault_system(&fault, -file->result, "cannot %s %.*s", file->action->verb,
                     BYTES_ARGS(file->path));
    job_fail(&file->job, &fault);
}

static void charge_data(FileJob *file) {
    if (scope_charge(job_scope(&file->job), file->data.capacity - file->charged))
        file->charged = file->data.capacity;
}

static void on_stream_ready(Watcher *stream, uint32_t events) {
    FileJob *file = CONTAINER_OF(stream, FileJob, stream);

    file->result = file->action->resume(file);
    charge_data(file);
    if (file->result != -EAGAIN)
        finish(file);
}

static size_t perform(Work *work) {
    FileJob *file = CONTAINER_OF(work, FileJob, work);
    char path[PATH_MAX];

    caller_resolve(job_step(&file->job)->caller, file->path, path);
    file->result = file->action->perform(file, path);
    if (file->result < 0 && file->result != -EAGAIN)
        buffer_free(&file->data);
    if (file->result == 0)
        file->backlog = file->data.capacity;
    return file->backlog;
}

static void on_performed(Task *task) {
    FileJob *file = CONTAINER_OF(task, FileJob, work.done);
    Job *job = &file->job;

    file->on_pool = false;
    charge_data(file);
    if (file->result == -EAGAIN && file->stream.fd >= 0 && job->state == JOB_ACTIVE) {
        if (runtime_reserves(job_runtime(job), file->stream.fd))
            file->result = -EMFILE;
        else
            file->result =
                loop_watch(&job_runtime(job)->loop, &file->stream, file->action->resume_events);
    }
    if (!file->stream.events)
        finish(file);
    else
        job_retry_close(job);
    job_drop(job);
}

void file_start(FileJob *file, const FileAction *action, ProtobufCBinaryData path) {
    Job *job = &file->job;

    file->action = action;
    file->path = path;
    file->stream = (Watcher){.fd = -1, .ready = on_stream_ready};
    file->work = (Work){.run = perform, .done.run = on_performed};
    file->on_pool = true;
    job_hold(job);
    pool_submit(&job_runtime(job)->pool, &job_scope(job)->files, &file->work);
}

bool file_cancel(Job *job) {
    FileJob *file = (FileJob *)job;

    if (!file->on_pool) {
        loop_close(&job_runtime(job)->loop, &file->stream);
        return true;
    }
    if (pool_cancel(&job_runtime(job)->pool, &file->work)) {
        file->on_pool = false;
        job_drop(job);
        return true;
    }
    return !job->batch->kind->has_effect;
}

void file_release(Job *job) {
    FileJob *file = (FileJob *)job;

    if (file->backlog > 0)
        pool_deliver(&job_runtime(job)->pool, &job_scope(job)->files, file->backlog);
    scope_refund(job_scope(job), file->charged);
    buffer_free(&file->data);
}
