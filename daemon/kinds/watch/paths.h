/* A watch's paths, as one list. */
#pragma once

#include "proto/frame.h"
#include "proto/limits.h"

static inline size_t watch_path_count(const Pb__Watch *watch) {
    return 1 + watch->n_paths;
}

static inline ProtobufCBinaryData watch_path(const Pb__Watch *watch, size_t index) {
    return index == 0 ? watch->path : watch->paths[index - 1];
}

/* A path below a watched one, as the client would write it. */
static inline void watch_spell(ProtobufCBinaryData watched, const char *below,
                               char ret[static 2 * PATH_MAX]) {
    char *end = mempcpy(ret, watched.data, watched.len);

    if (*below && end[-1] != '/')
        *end++ = '/';
    stpcpy(end, below);
}
