#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VPRINTF(format_at) __attribute__((format(printf, format_at, 0)))

/* Releases a local variable when it goes out of scope. */
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

static inline void fd_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Moves a descriptor out of the variable that would close it. */
static inline int fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}
