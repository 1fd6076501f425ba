#pragma once

#include "common/buffer.h"

/* Reads to the end. -EFBIG beyond `limit`; a negative `fd` gives the errno of its failed open. */
int input_read(int fd, size_t limit, Buffer *text);

/* The same, but it dies with a message that names the source. */
void input_must_read(int fd, const char *source, size_t limit, Buffer *text);
