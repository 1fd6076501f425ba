/* What went wrong in a batch, for standard error. */
#pragma once

#include "proto/frame.h"

enum {
    SUMMARY_NAMED = 10 /* failures */
};

/* It starts as zeros. */
typedef struct Summary {
    uint64_t ok, failed, cancelled, skipped;
    char *failures[SUMMARY_NAMED];
    char *why_skipped; /* the first */
} Summary;

void summary_add(Summary *summary, const Pb__Record *record);

/* Prints nothing if all ended ok. It also frees the summary. */
void summary_finish(Summary *summary);
