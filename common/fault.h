/* An error on its way to a person: an errno value, and a sentence with the cause and the place. */
#pragma once

#include "common/macros.h"

typedef struct Fault {
    int number;
    char message[1020];
} Fault;

/* Both fill in `fault` and return -number. The second appends ": " and the number's own text. */
int fault_set(Fault *fault, int number, const char *format, ...) PRINTF(3);
int fault_system(Fault *fault, int number, const char *format, ...) PRINTF(3);
