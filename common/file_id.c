#include "common/file_id.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/clock.h"

int file_id_read(int folder, const char *name, FileId *ret) {
    struct statx status;

    *ret = (FileId){0};
    if (statx(folder, name, AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) < 0)
        return -errno;
    ret->device = makedev(status.stx_dev_major, status.stx_dev_minor);
    ret->inode = status.stx_ino;
    if (status.stx_mask & STATX_BTIME)
        ret->born = (uint64_t)status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec;
    return 0;
}

bool file_is_displaced(int folder, const char *name, const FileId *id) {
    FileId found;

    int r = file_id_read(folder, name, &found);
    if (r < 0 && r != -ENOENT && r != -ENOTDIR && r != -ESTALE)
        return false;
    return found.device != id->device || found.inode != id->inode;
}
