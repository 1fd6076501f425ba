/* How a request names a stored job: by its id in decimal, or by its name. */
#pragma once

#include <stdint.h>

typedef struct Reference {
    char text[24];
} Reference;

Reference reference_of(uint64_t id);

/* The id that a reference spells, or 0 if it is a name. */
uint64_t reference_id(const char *reference);
