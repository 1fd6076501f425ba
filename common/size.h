/* Amounts of memory as people type and read them. Every unit is a power of 1024. */
#pragma once

#include <stdint.h>

#include "common/fault.h"

/* "512M", "1.5GiB", "2 gb", or bare bytes. A part of a byte is rounded up. */
int size_parse(const char *text, uint64_t *ret_bytes, Fault *fault);

typedef struct SizeText {
    char text[32];
} SizeText;

/* "512 B", "1.5 GiB", "340 MiB": rounded to what a glance takes in. */
SizeText size_format(uint64_t bytes);

/* "2G", "1536M": what size_parse() reads as the same number. */
SizeText size_format_exact(uint64_t bytes);
