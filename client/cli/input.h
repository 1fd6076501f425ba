#pragma once

#include "proto/base/buffer.h"

/* Reads to the end. -EFBIG beyond `limit`; a negative `fd` gives the errno of its failed open. */
int input_read(int fd, size_t limit, Buffer *text);
