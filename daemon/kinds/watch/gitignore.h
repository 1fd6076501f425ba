/*
 * What git ignores, as far as one directory adds to it. That is its .gitignore, and at the top of a
 * repository also info/exclude and core.excludesFile. The watched directory has in addition all
 * that lies above it in its repository.
 *
 * The tree hears of a change to a directory's own files. All others have a route here.
 */
#pragma once

#include "job/caller.h"
#include "kinds/watch/patterns.h"
#include "kinds/watch/route.h"

typedef struct GitIgnore {
    Sources *sources;
    void (*changed)(void *owner); /* perhaps in the loop */
    void *owner;
    Buffer rules; /* records */
    List followed;
    bool is_top; /* the rules of the directories above do not hold here */
} GitIgnore;

typedef struct GitPlace {
    const char *directory; /* absolute, and without symlinks */
    bool is_watched_path;
    const Caller *caller;
} GitPlace;

/*
 * Reads the rules into a copy of `blank`, which has its first three fields. NULL if the directory
 * adds nothing. It may block, and fails the scan on an error.
 */
GitIgnore *gitignore_read(const GitIgnore *blank, GitPlace place);

/* Takes NULL. */
void gitignore_free(GitIgnore *ignore);

/* Whether that event for an entry of a directory may change its rules. */
bool gitignore_depends_on(const char *name, uint32_t mask);

/* `path` is absolute, and lies below the directory. */
Match gitignore_match(const GitIgnore *ignore, const char *path, bool is_directory);
