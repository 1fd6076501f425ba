#include "kinds/watch/examine.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "kinds/watch/digest.h"
#include "kinds/watch/route.h"

static FileVersion version_of(const struct stat *status) {
    char text[64];

    snprintf(text, sizeof(text), "%jd %jd.%ld", (intmax_t)status->st_size,
             (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
    uint64_t hash = entry_hash(status->st_ino, text);
    return (FileVersion){.identity = MAX(hash, 1), .changed_at = file_changed_at(status)};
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
    struct stat status;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return errno == EACCES ? FILE_MAY_BE_OPEN : FILE_UNREACHED;
    /* A writer that comes before the close raises a signal, and SIGIO would end the daemon. */
    if (fcntl(fd, F_SETSIG, SIGCHLD) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN && !is_remote(fd) ? FILE_CHANGING : FILE_MAY_BE_OPEN;
    if (fstat(fd, &status) < 0 || version_of(&status).identity != version.identity)
        return FILE_CHANGING;
    return FILE_CLOSED;
}

Condition examine_file(const char *path, FileVersion before, uint64_t settle, FileVersion *ret) {
    struct stat status;

    if (stat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? FILE_GONE : FILE_UNREACHED;
    if (!S_ISREG(status.st_mode))
        return FILE_GONE;
    *ret = version_of(&status);
    if (ret->identity == before.identity &&
        (!before.changed_at || ret->changed_at == before.changed_at))
        return FILE_AS_BEFORE;

    uint64_t now = clock_read(CLOCK_REALTIME);
    if (ret->changed_at <= now && now - ret->changed_at < settle)
        return FILE_CHANGING;
    return ask_for_writers(path, *ret);
}
