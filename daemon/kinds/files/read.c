#include <fcntl.h>
#include <sys/stat.h>

#include "kinds/files/file.h"
#include "kinds/kinds.h"
#include "proto/frame.h"
#include "proto/limits.h"

#define USUAL_READ (64 * KIB)

static const char *validate(const Step *step) {
    const Pb__Read *read = step->spec->read;

    if (read->length > LIMIT_DATA)
        return "`length` is beyond the limit of 64 MiB for one read";
    if (read->offset > INT64_MAX)
        return "`offset` is too large";
    return caller_check_path(step->caller, read->path);
}

/* For more than LIMIT_DATA. */
static int too_large(FileJob *file) {
    file->why = "it is beyond the limit of 64 MiB for one read; use `offset` and `length`";
    return -EFBIG;
}

/* Reads once. Returns 0 when the job is complete, and -EAGAIN when there is or may be more. */
static int read_some(FileJob *file, size_t expected, bool *ret_progress) {
    const Pb__Read *spec = job_spec(&file->job)->read;
    Buffer *data = &file->data;
    size_t wanted =
        (spec->has_length_case ? (size_t)spec->length : LIMIT_DATA + 1) - buffer_size(data);

    *ret_progress = false;
    if (wanted == 0 && spec->has_length_case)
        return 0;
    if (wanted == 0)
        return too_large(file);
    if (buffer_room(data) == 0 && buffer_grow(data, MIN(wanted, expected)) < 0)
        return -ENOMEM;

    ssize_t size = read(file->stream.fd, data->bytes + data->end, MIN(wanted, buffer_room(data)));
    if (size <= 0)
        return size == 0 ? 0 : -errno;
    data->end += (size_t)size;
    *ret_progress = true;
    return (size_t)size == wanted && spec->has_length_case ? 0 : -EAGAIN;
}

static int resume(FileJob *file) {
    bool progress;
    return read_some(file, USUAL_READ, &progress);
}

/* With margins, a large result becomes the client's output, so the loop never copies it. */
static int make_room(Buffer *data, size_t expected) {
    if (expected < FRAME_MARGIN)
        return 0;
    if (buffer_grow(data, expected + 2 * FRAME_MARGIN) < 0)
        return -ENOMEM;
    data->start = data->end = FRAME_MARGIN;
    return 0;
}

static int perform(FileJob *file, const char *path) {
    const Pb__Read *spec = job_spec(&file->job)->read;
    struct stat status;

    int fd = file->stream.fd = file_open(file, path, O_RDONLY, 0);
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0 || (spec->offset && lseek(fd, (off_t)spec->offset, SEEK_SET) < 0))
        return -errno;

    /* A FIFO reads as empty until a writer comes, whereas epoll waits for one. */
    if (S_ISFIFO(status.st_mode) && !(spec->has_length_case && spec->length == 0))
        return -EAGAIN;

    /* The size is only a hint: a file may grow, and those in /proc claim to be empty. */
    uint64_t size = (uint64_t)status.st_size;
    uint64_t rest = S_ISREG(status.st_mode) && size > spec->offset ? size - spec->offset : 0;
    size_t left = (size_t)MIN(rest, LIMIT_DATA + 1);
    if (left > LIMIT_DATA && !spec->has_length_case)
        return too_large(file);

    int r = make_room(&file->data, spec->has_length_case ? MIN(left, (size_t)spec->length) : left);
    if (r < 0)
        return r;

    bool progress;
    do
        r = read_some(file, left > buffer_size(&file->data) ? left + 1 : 4 * KIB, &progress);
    while (r == -EAGAIN && progress);
    if (r != -EAGAIN)
        fd_close(&file->stream.fd);
    return r;
}

static void start(Job *job) {
    static const FileAction action = {"read", perform, resume, EPOLLIN};
    file_start((FileJob *)job, &action, job_spec(job)->read->path);
}

static bool report(Job *job, Pb__Event *event) {
    Buffer *data = &((FileJob *)job)->data;

    if (data->start > 0)
        job_scope(job)->event_data = data;
    event->has_data_case = PB__EVENT__HAS_DATA_DATA;
    event->data = bytes_of(buffer_data(data), buffer_size(data));
    return true;
}

const Kind read_kind = {
    .size = sizeof(FileJob),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = file_cancel,
    .release = file_release,
};
