/* Words as a shell would take them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The most that quote_word() writes for that many bytes, with its NUL. */
#define QUOTED_SIZE(size) (4 * (size) + sizeof("$''"))

/* Returns the end, where it puts a NUL. Control characters stay as they are, inside $'...'. */
char *quote_word(char *out, const uint8_t *word, size_t size);
