#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "kinds/files/file.h"
#include "kinds/kinds.h"
#include "proto/limits.h"

typedef struct WriteJob {
    FileJob file;
    size_t written;
} WriteJob;

static const char *validate(const Step *step) {
    const Pb__Write *write = step->spec->write;

    if (!write->has_data_case)
        return "a write needs `data`, which may be empty";
    if (write->data.len > LIMIT_DATA)
        return "`data` is beyond the limit of 64 MiB for one write";
    if (write->append && write->has_offset_case)
        return "a write takes `offset` or `append`, not both";
    if (write->offset > INT64_MAX)
        return "`offset` is too large";
    return caller_check_path(step->caller, write->path);
}

static int write_rest(FileJob *file, int fd) {
    ProtobufCBinaryData data = job_spec(&file->job)->write->data;
    size_t *written = &((WriteJob *)file)->written;

    while (*written < data.len) {
        ssize_t size = write(fd, data.data + *written, data.len - *written);
        if (size < 0)
            return -errno;
        *written += (size_t)size;
    }
    return 0;
}

static int resume(FileJob *file) {
    return write_rest(file, file->stream.fd);
}

static int fill_replacement(FileJob *file, int fd, const struct stat *old) {
    int r = write_rest(file, fd);
    if (r < 0)
        return r;

    /* Only root can give a file away, but a member of its group can keep that. */
    if (old && fchown(fd, old->st_uid, old->st_gid) < 0 && fchown(fd, (uid_t)-1, old->st_gid) < 0 &&
        errno != EPERM && errno != EINVAL)
        return -errno;
    if (old && fchmod(fd, old->st_mode & ALLPERMS) < 0)
        return -errno;
    return fsync(fd) < 0 ? -errno : 0;
}

/* A reader, or the disk after a crash, has either the old contents or the new. */
static int replace(FileJob *file, const char *link, const struct stat *old) {
    char path[PATH_MAX], temporary[32];
    uint64_t unique = 0;

    snprintf(path, sizeof(path), "%s", link);
    int r = file_follow_links(path);
    if (r < 0)
        return r;
    char *name = strrchr(path, '/');
    *name++ = '\0';
    if (!*name)
        return -EISDIR;
    AUTO_CLOSE int directory = file_open(file, *path ? path : "/", O_RDONLY | O_DIRECTORY, 0);
    if (directory < 0)
        return directory;

    if (getrandom(&unique, sizeof(unique), 0) < 0)
        return -errno;
    snprintf(temporary, sizeof(temporary), TEMPORARY_PREFIX "%016" PRIx64, unique);
    mode_t mode = old ? S_IRUSR | S_IWUSR : caller_file_mode(job_step(&file->job)->caller);
    AUTO_CLOSE int fd = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return -errno;

    r = fill_replacement(file, fd, old);
    if (r == 0 && renameat(directory, temporary, directory, name) < 0)
        r = -errno;
    if (r < 0) {
        unlinkat(directory, temporary, 0);
        return r;
    }
    return fsync(directory) < 0 ? -errno : 0;
}

static int perform(FileJob *file, const char *path) {
    const Pb__Write *spec = job_spec(&file->job)->write;
    bool in_place = spec->append || spec->has_offset_case;
    struct stat status;

    /* Opening even a file that will be replaced tells its type, and whether it may be written. */
    int flags = O_WRONLY | (spec->append ? O_APPEND : 0) | (in_place ? O_CREAT : 0);
    AUTO_CLOSE int fd =
        file_open(file, path, flags, caller_file_mode(job_step(&file->job)->caller));
    if (fd == -ENOENT && !in_place)
        return replace(file, path, NULL);
    if (fd == -ENXIO)
        file->why = "it is a FIFO that nobody reads, a socket or an absent device";
    if (fd < 0)
        return fd;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (S_ISREG(status.st_mode) && !in_place)
        return replace(file, path, &status);
    if (spec->has_offset_case && lseek(fd, (off_t)spec->offset, SEEK_SET) < 0)
        return -errno;

    int r = write_rest(file, fd);
    if (r == -EAGAIN)
        file->stream.fd = fd_take(&fd);
    return r;
}

static void start(Job *job) {
    static const FileAction action = {"write", perform, resume, EPOLLOUT};
    file_start((FileJob *)job, &action, job_spec(job)->write->path);
}

static bool report(Job *job, Pb__Event *event) {
    event->has_written_case = PB__EVENT__HAS_WRITTEN_WRITTEN;
    event->written = ((WriteJob *)job)->written;
    return true;
}

const Kind write_kind = {
    .size = sizeof(WriteJob),
    .has_effect = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = file_cancel,
    .release = file_release,
};
