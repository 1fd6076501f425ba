/* The inputs of --each: the lines of a file as people save it, or with -0, exact items. */
#pragma once

#include <stdnoreturn.h>
#include <sys/uio.h>

#include "proto/frame.h"

typedef struct Each {
    Buffer text;
    struct iovec *inputs; /* they point into `text` */
    size_t count;
    size_t columns;     /* values in an input */
    const char *source; /* for messages */
    bool nul_separated;
    size_t first_number;                 /* the number of the first input's line */
    size_t longest_size, longest_number; /* the number of its line */
} Each;

/* `path` is "-" for standard input. It dies with the place of what is wrong. */
Each each_read(const char *path, bool nul_separated);
void each_free(Each *each);

/* Dies with the place and size of the longest input, and with the `rule` that it breaks. */
noreturn void each_refuse_longest(const Each *each, const char *rule);

static inline ProtobufCBinaryData each_input(const Each *each, size_t index) {
    return bytes_of(each->inputs[index].iov_base, each->inputs[index].iov_len);
}

/* For other formats: reads the file into `text`, checks and trims a line, and adds an input. */
void each_load(Each *each, const char *path);
ProtobufCBinaryData each_clean_line(ProtobufCBinaryData line, const char *source, size_t number);
void each_add(Each *each, ProtobufCBinaryData input, size_t number);
