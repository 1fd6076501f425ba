#include "cli/input/input.h"

#include <sys/stat.h>

#include "cli/die.h"
#include "proto/limits.h"

int input_read(int fd, size_t limit, Buffer *text) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (status.st_size > (off_t)limit)
        return -EFBIG;

    while (buffer_size(text) <= limit) {
        void *room = must(buffer_reserve(text, 16 * KIB));
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, room, MIN(buffer_room(text), MIB)));
        if (size <= 0)
            return size < 0 ? -errno : 0;
        text->end += (size_t)size;
    }
    return -EFBIG;
}

void input_must_read(int fd, const char *source, size_t limit, Buffer *text) {
    int r = input_read(fd, limit, text);
    if (r == -EFBIG)
        die("%s is larger than the limit of %zu MiB", source, limit / MIB);
    if (r < 0)
        die("cannot read %s: %s", source, strerror(-r));
}
