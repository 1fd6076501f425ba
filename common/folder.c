#include "common/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/macros.h"

void folder_make_parents(const char *path, mode_t mode) {
    char parent[PATH_MAX];

    for (size_t i = 0; path[i] && i < sizeof(parent); i++) {
        parent[i] = '\0';
        if (i > 0 && path[i] == '/' && path[i + 1])
            mkdir(parent, mode);
        parent[i] = path[i];
    }
}

int folder_open(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int folder_each(int parent, const char *name, FolderVisitor *visit, void *context) {
    AUTO_CLOSE int fd = folder_open(parent, name);
    if (fd < 0)
        return fd;
    DIR *folder = fdopendir(fd);
    if (!folder)
        return -errno;
    fd_take(&fd);

    int r = 0;
    while (r == 0) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            r = -errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            r = visit(dirfd(folder), entry->d_name, context);
    }
    closedir(folder);
    return r;
}

typedef struct Mirror {
    int to;
    FileCopier *copy;
} Mirror;

static int mirror_entry(int from, const char *name, void *context) {
    const Mirror *mirror = context;
    struct stat status;

    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -errno;
    if (S_ISDIR(status.st_mode))
        return folder_mirror(from, mirror->to, name, mirror->copy);
    return S_ISREG(status.st_mode) ? mirror->copy(from, mirror->to, name) : 0;
}

int folder_mirror(int from, int to, const char *name, FileCopier *copy) {
    AUTO_CLOSE int source = openat(from, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (source < 0 && errno != ENOENT)
        return -errno;
    if (mkdirat(to, name, S_IRWXU) < 0)
        return -errno;
    if (source < 0)
        return 0;
    AUTO_CLOSE int made = folder_open(to, name);
    return made < 0 ? made : folder_each(source, ".", mirror_entry, &(Mirror){made, copy});
}

static int remove_entry(int folder, const char *name, void *context) {
    if (unlinkat(folder, name, 0) < 0 && errno == EISDIR)
        folder_remove(folder, name);
    return 0;
}

void folder_remove(int parent, const char *name) {
    folder_each(parent, name, remove_entry, NULL);
    unlinkat(parent, name, AT_REMOVEDIR);
}
