/* A watch's paths, as one list. */
#pragma once

#include "proto/frame.h"

#define LIMIT_WATCH_PATHS 256U /* of one watch */

static inline size_t watch_path_count(const Pb__Watch *watch) {
    return 1 + watch->n_paths;
}

static inline ProtobufCBinaryData watch_path(const Pb__Watch *watch, size_t index) {
    return index == 0 ? watch->path : watch->paths[index - 1];
}
