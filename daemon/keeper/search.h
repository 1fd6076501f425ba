/*
 * Finds the processes of trees at the end of the loop's turn, so that requests for many commands
 * share one pass over /proc.
 */
#pragma once

#include "common/process/tree.h"
#include "loop/loop.h"

typedef struct TreeSearch {
    ProcessTree tree;
    void (*found)(struct TreeSearch *search);
} TreeSearch;

void searches_init(Loop *loop);

/* No other search for that tree may be waiting. */
void search_soon(TreeSearch *search);

/* If one for that tree is waiting, this makes it now. So what is done to a tree keeps its order. */
void search_flush(const ProcessTree *tree);
