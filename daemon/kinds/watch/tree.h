/*
 * The entries of a watched directory and, if the job is recursive, of all those below it.
 *
 * A directory is watched first and listed second, so each entry shows in the listing or in an
 * event. Listing goes on in short slices between the loop's other work. A directory that is renamed
 * is forgotten under its old name and listed under its new one.
 */
#pragma once

#include <dirent.h>

#include "kinds/watch/changes.h"
#include "kinds/watch/route.h"

typedef struct Directory Directory;
typedef struct Tree Tree;

struct Tree {
    const Route *route; /* to its root */
    Changes *changes;
    /* The tree cannot go on, and must be cleared. -ESTALE: a file system in it was unmounted. */
    void (*failed)(Tree *tree, int error);

    Directory *root;
    List unlisted;
    Directory *listing;
    DIR *stream; /* of `listing` */
    Task first_walk, walk;
    uint64_t started_at;
    unsigned clearings;    /* a directory from before the latest only waits to be freed */
    List cleared, unswept; /* those that were unlisted then, and those that are freed next */
    Task sweep;
    uint64_t since;      /* a file with a later change time has changed under the watch */
    uint64_t away_since; /* or while the daemon was away; NEVER once that has been reported */
    uint64_t walk_began; /* what Changes.reported_at was then */
};

void tree_init(Tree *tree, const Route *route, Changes *changes, void (*failed)(Tree *, int));

/* Starts afresh, if the route ends at a directory. If `is_new`, all in it counts as created. If any
 * entry has changed since `away_since`, changes have been missed. */
int tree_start(Tree *tree, bool is_new, uint64_t away_since);

/* The time before which every change has been seen. */
uint64_t tree_seen_until(const Tree *tree);

void tree_clear(Tree *tree);
