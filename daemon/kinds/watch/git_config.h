/* The one setting of git's that a watch needs: core.excludesFile. */
#pragma once

#include <limits.h>

#include "common/buffer.h"

typedef struct GitConfig {
    const char *home;
    /* Gives a file's text, ending in a NUL, or NULL. */
    char *(*read)(void *context, const char *path, Buffer *text);
    void *context;
    unsigned files;
    char excludes_file[PATH_MAX]; /* the latest value */
} GitConfig;

/* Reads that file, and those that its [include] sections name. */
void git_config_read(GitConfig *config, const char *path);
