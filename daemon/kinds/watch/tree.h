/*
 * The entries of a watched directory and, if the job is recursive, of all those below it.
 *
 * A directory is watched first and listed second, so each entry shows in the listing or in an
 * event. A directory that is renamed is forgotten under its old name and listed under its new one.
 */
#pragma once

#include "kinds/watch/filter.h"
#include "kinds/watch/route.h"

#define TREE_EMPTY_DIGEST 1 /* since a checkpoint's 0 means that it has none */

typedef struct Directory Directory;

/* What a listing compares the files' change times with. NEVER turns a comparison off. */
typedef struct TreeTimes {
    uint64_t started_at; /* a later change is reported by its path */
    uint64_t away_since; /* a later change sets Tree.changed_while_away */
    bool digest_known;   /* so entries that came or went meanwhile show without the times */
} TreeTimes;

typedef struct Tree {
    const Route *route; /* to its root */
    const Filter *filter;
    bool recursive;
    bool keeps_digest;

    Directory *root;
    List unlisted;
    List stale; /* of directories whose rules from git are to be read again */
    uint64_t digest;
    TreeTimes times;
    bool changed_while_away;
    bool unmounted; /* a file system in it has gone, so it must be started afresh */
} Tree;

/* Starts afresh, if the route ends at a directory. If `is_new`, all in it counts as created. */
void tree_start(Tree *tree, bool is_new);

/* Brings the `stale` directories up to date. It may block, and tree_walk() must follow. */
void tree_refresh(Tree *tree);

/* Watches and lists the directories that tree_start() and events have added. */
void tree_walk(Tree *tree);

void tree_clear(Tree *tree);
