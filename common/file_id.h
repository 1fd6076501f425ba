/* A file as the file system knows it, whatever its name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct FileId {
    uint64_t device, inode; /* all zeros stands for no file */
    uint64_t born;          /* in ns since 1970, or 0 if the file system does not say */
} FileId;

/* Of `name` in `folder`, or with "", of that descriptor itself. Links are followed. */
int file_id_read(int folder, const char *name, FileId *ret);

/*
 * Whether `name` now leads to another file, or to none. An error that leaves this open counts as
 * no. The file must be in use, or else its inode number may have been given to another.
 */
bool file_is_displaced(int folder, const char *name, const FileId *id);
