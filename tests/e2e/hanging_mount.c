/*
 * A FUSE file system that shows the folder `files` of its working directory. While the file `hang`
 * exists there, each call adds a byte to it and waits. No signal gets the caller out of that.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 5000
};

static int folder, files;

static void hang_if_asked(void) {
    int fd = openat(folder, "hang", O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    if (write(fd, ".", 1) != 1)
        abort();
    close(fd);
    while (faccessat(folder, "hang", F_OK, 0) == 0)
        usleep(POLL_MICROSECONDS);
}

static const char *relative(const char *path) {
    return path[1] ? path + 1 : ".";
}

static int result_of(ssize_t returned) {
    return returned < 0 ? -errno : (int)returned;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file) {
    hang_if_asked();
    return result_of(fstatat(files, relative(path), status, 0));
}

static int on_access(const char *path, int mode) {
    hang_if_asked();
    return result_of(faccessat(files, relative(path), mode, 0));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file) {
    hang_if_asked();
    int fd = openat(files, relative(path), file->flags & (O_ACCMODE | O_CREAT | O_APPEND), mode);
    if (fd < 0)
        return -errno;
    file->fh = (uint64_t)fd;
    return 0;
}

static int on_open(const char *path, struct fuse_file_info *file) {
    return on_create(path, 0, file);
}

static int on_release(const char *path, struct fuse_file_info *file) {
    return result_of(close((int)file->fh));
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file) {
    hang_if_asked();
    return result_of(pread((int)file->fh, bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file) {
    hang_if_asked();
    return result_of(pwrite((int)file->fh, bytes, size, offset));
}

static int on_readdir(const char *path, void *list, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags) {
    struct dirent **entries;

    hang_if_asked();
    int count = scandirat(files, relative(path), &entries, NULL, NULL);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        add(list, entries[i]->d_name, NULL, 0, 0);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config) {
    config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
    return NULL;
}

int main(int argc, char **argv) {
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .access = on_access,
        .create = on_create,
        .open = on_open,
        .opendir = on_open,
        .release = on_release,
        .releasedir = on_release,
        .read = on_read,
        .write = on_write,
        .readdir = on_readdir,
    };

    folder = open(".", O_PATH);
    files = open("files", O_PATH);
    return fuse_main(argc, argv, &operations, NULL);
}
