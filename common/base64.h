/* RFC 4648, for bytes that JSON cannot hold as text. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

void base64_print(FILE *out, const uint8_t *bytes, size_t size);

/*
 * Takes either alphabet, with or without padding and line breaks. `bytes` needs room for `size`.
 * Returns how many there are, or -EINVAL.
 */
ssize_t base64_decode(const char *text, size_t size, uint8_t *bytes);
