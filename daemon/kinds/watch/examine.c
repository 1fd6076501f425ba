#include "kinds/watch/examine.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "kinds/watch/digest.h"
#include "kinds/watch/route.h"
#include "proto/limits.h"

/* Of an identity. They do not tell versions apart, since some file systems get a new id at boot. */
#define FILE_SYSTEM_BITS 0xffffULL

/* That of the path or, if it is not there, of the nearest folder above it. */
static uint64_t file_system_of(const char *path) {
    char nearest[PATH_MAX];
    struct statfs system;

    snprintf(nearest, sizeof(nearest), "%s", path);
    while (statfs(*nearest ? nearest : "/", &system) < 0) {
        char *slash = strrchr(nearest, '/');
        if (!slash)
            return 0;
        *slash = '\0';
    }
    return bytes_hash((uint64_t)system.f_type, &system.f_fsid, sizeof(system.f_fsid)) &
           FILE_SYSTEM_BITS;
}

static bool is_same(FileVersion a, FileVersion b) {
    return ((a.identity ^ b.identity) & ~FILE_SYSTEM_BITS) == 0;
}

/* Without its file system. */
static FileVersion version_of(const struct stat *status) {
    char text[64];

    snprintf(text, sizeof(text), "%jd %jd.%ld", (intmax_t)status->st_size,
             (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    uint64_t hash = entry_hash(status->st_ino, text) & ~FILE_SYSTEM_BITS;
    return (FileVersion){.identity = MAX(hash, FILE_SYSTEM_BITS + 1),
                         .changed_at = file_changed_at(status)};
}

static bool is_still(int fd, FileVersion version) {
    struct stat status;
    return fstat(fd, &status) == 0 && is_same(version_of(&status), version);
}

/* There a lease is also refused when the server has not delegated the file. */
static bool is_remote(int fd) {
    struct statfs system;

    return fstatfs(fd, &system) == 0 &&
           (system.f_type == NFS_SUPER_MAGIC || system.f_type == CIFS_SUPER_MAGIC ||
            system.f_type == SMB2_SUPER_MAGIC);
}

/* The kernel grants a read lease only while nobody has the file open for writing. */
static Condition ask_for_writers(const char *path, FileVersion version) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? FILE_MAY_BE_OPEN : FILE_UNREACHED;
    /* A writer that comes before the close raises a signal, and SIGIO would end the daemon. */
    if (fcntl(fd, F_SETSIG, SIGCHLD) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN && !is_remote(fd) ? FILE_CHANGING : FILE_MAY_BE_OPEN;
    return is_still(fd, version) ? FILE_CLOSED : FILE_CHANGING;
}

static Condition explain_absence(const char *path, FileVersion before, int error) {
    if (error != ENOENT && error != ENOTDIR && error != ELOOP)
        return FILE_UNREACHED;
    if (before.identity && file_system_of(path) != (before.identity & FILE_SYSTEM_BITS))
        return FILE_UNMOUNTED;
    return FILE_GONE;
}

Condition examine_file(const char *path, FileVersion before, uint64_t settle, FileVersion *ret) {
    struct stat status;

    if (stat(path, &status) < 0)
        return explain_absence(path, before, errno);
    if (!S_ISREG(status.st_mode))
        return FILE_GONE;
    *ret = version_of(&status);
    if (is_same(*ret, before) && (!before.changed_at || ret->changed_at == before.changed_at))
        return FILE_AS_BEFORE;

    uint64_t now = clock_read(CLOCK_REALTIME);
    if (ret->changed_at <= now && now - ret->changed_at < settle)
        return FILE_CHANGING;
    ret->identity |= file_system_of(path);
    return ask_for_writers(path, *ret);
}

uint64_t examine_contents(const char *path, FileVersion version) {
    char block[16 * KIB];
    uint64_t hash = 0;
    struct stat status;
    ssize_t size;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || !is_same(version_of(&status), version) ||
        (uint64_t)status.st_size > LIMIT_HOT_COMPARED)
        return 0;
    for (off_t left = status.st_size; left > 0; left -= size) {
        size = read(fd, block, sizeof(block));
        if (size <= 0)
            return 0;
        hash = bytes_hash(hash, block, (size_t)size);
    }
    return is_still(fd, version) ? MAX(hash, 1) : 0;
}
