/* The inputs of --each: the lines of a file as people save it, or with -0, exact items. */
#pragma once

#include "proto/frame.h"

typedef struct Each {
    Buffer text;
    ProtobufCBinaryData *inputs; /* they point into `text` */
    size_t count;
} Each;

/* `path` is "-" for standard input. It dies with the place of what is wrong. */
Each each_read(const char *path, bool nul_separated);
void each_free(Each *each);
