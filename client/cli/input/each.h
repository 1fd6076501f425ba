/* The inputs of --each: the lines of a file as people save it, or with -0, exact items. */
#pragma once

#include <stdnoreturn.h>
#include <sys/uio.h>

#include "proto/frame.h"

typedef struct Each {
    Buffer text;
    struct iovec *inputs; /* they point into `text` */
    size_t count;
    const char *source; /* for messages */
    bool nul_separated;
    size_t longest_size, longest_number; /* the number of its line */
} Each;

/* `path` is "-" for standard input. It dies with the place of what is wrong. */
Each each_read(const char *path, bool nul_separated);
void each_free(Each *each);

/* Dies with the place and size of the longest input, and with the `rule` that it breaks. */
noreturn void each_refuse_longest(const Each *each, const char *rule);
