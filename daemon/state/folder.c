#include "state/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/file_id.h"

static struct {
    int fd;
    FileId id;
    const char *name;
    char path[32];
} folder = {.fd = -1};

int state_folder_set(int fd, const char *name) {
    folder.fd = fd;
    folder.name = name;
    snprintf(folder.path, sizeof(folder.path), "/proc/self/fd/%d", fd);
    return file_id_read(fd, "", &folder.id);
}

int state_folder_fd(void) {
    return folder.fd;
}

const char *state_folder_name(void) {
    return folder.name;
}

const char *state_folder_path(void) {
    return folder.path;
}

int state_folder_verify(Fault *fault) {
    if (file_is_displaced(AT_FDCWD, folder.name, &folder.id))
        return fault_set(fault, ESTALE, "the state folder %s was removed, moved or replaced",
                         folder.name);
    return 0;
}
