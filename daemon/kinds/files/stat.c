#include <fcntl.h>
#include <sys/stat.h>

#include "kinds/files/file.h"
#include "kinds/kinds.h"

typedef struct StatJob {
    FileJob file;
    Pb__FileStatus status;
} StatJob;

static const char *validate(const Step *step) {
    return caller_check_path(step->caller, step->spec->stat->path);
}

static char *type_name(mode_t mode) {
    switch (mode & S_IFMT) {
    case S_IFDIR:
        return "directory";
    case S_IFIFO:
        return "fifo";
    case S_IFSOCK:
        return "socket";
    case S_IFCHR:
        return "character";
    case S_IFBLK:
        return "block";
    default:
        return "file";
    }
}

static int perform(FileJob *file, const char *path) {
    Pb__FileStatus *result = &((StatJob *)file)->status;
    struct stat status;

    AUTO_CLOSE int fd = file_open(file, path, O_PATH, 0);
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) < 0)
        return -errno;

    pb__file_status__init(result);
    result->type = type_name(status.st_mode);
    result->size = (uint64_t)status.st_size;
    result->mode = status.st_mode & ALLPERMS;
    result->uid = status.st_uid;
    result->gid = status.st_gid;
    result->mtime = status.st_mtim.tv_sec;
    result->mtime_nsec = (uint32_t)status.st_mtim.tv_nsec;
    return 0;
}

static void start(Job *job) {
    static const FileAction action = {.verb = "stat", .perform = perform};
    file_start((FileJob *)job, &action, job_spec(job)->stat->path);
}

static bool report(Job *job, Pb__Event *event) {
    event->stat = &((StatJob *)job)->status;
    return true;
}

const Kind stat_kind = {
    .size = sizeof(StatJob),
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = file_cancel,
    .release = file_release,
};
