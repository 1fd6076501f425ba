/* Finding the word that a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed`, offer each word that could stand there, and read `best`. */
typedef struct Spelling {
    const char *typed;
    const char *best; /* NULL while none is close */
    size_t distance;
} Spelling;

void spelling_offer(Spelling *spelling, const char *word);
