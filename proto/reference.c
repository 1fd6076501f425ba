#include "proto/reference.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Reference reference_of(uint64_t id) {
    Reference reference;
    snprintf(reference.text, sizeof(reference.text), "%" PRIu64, id);
    return reference;
}

uint64_t reference_id(const char *reference) {
    if (!*reference || reference[strspn(reference, "0123456789")] != '\0')
        return 0;
    uint64_t id = strtoull(reference, NULL, 10);
    return id == 0 || id > INT64_MAX ? INT64_MAX : id; /* a number still, but that of no job */
}
