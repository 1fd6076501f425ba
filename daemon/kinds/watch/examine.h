/* One look at a file in a hot folder. It may block. */
#pragma once

#include <stdint.h>

typedef enum Condition {
    FILE_GONE,      /* or it is no regular file */
    FILE_UNMOUNTED, /* it is not there, but neither is the file system that it was on */
    FILE_UNREACHED, /* for an error that may pass */
    FILE_AS_BEFORE,
    FILE_CHANGING,    /* it has changed a moment ago, or is open for writing */
    FILE_MAY_BE_OPEN, /* the kernel does not tell */
    FILE_CLOSED,
} Condition;

/* Renaming a file or changing its mode moves only `changed_at`. */
typedef struct FileVersion {
    uint64_t identity; /* of its inode, size and modification time, and its file system; never 0 */
    uint64_t changed_at;
} FileVersion;

/* A `changed_at` of 0 in `before` matches any. A change counts once it is `settle` old. */
Condition examine_file(const char *path, FileVersion before, uint64_t settle, FileVersion *ret);

/* A hash of that version's bytes. 0 if it is too large, cannot be read, or has changed again. */
uint64_t examine_contents(const char *path, FileVersion version);
