/* What a watch leaves out: what it was told to, editors' scratch files, and what phased writes. */
#pragma once

#include <sys/stat.h>

#include "job/job.h"
#include "kinds/watch/patterns.h"

enum {
    FILTER_OWN_FILES = 2 /* the public socket, and the `output` of the job that the watch starts */
};

typedef struct OwnFile {
    char *path;   /* absolute, or NULL */
    char *target; /* where its symlinks lead */
} OwnFile;

typedef struct Filter {
    const Step *step;
    bool skips_editor_files;
    Patterns ignored;
    const char *state_folder;
    struct stat state;
    OwnFile own_files[FILTER_OWN_FILES];
} Filter;

typedef enum Verdict {
    FILTER_KEEP,
    FILTER_LEAVE_OUT,
    FILTER_EDITOR_FILE, /* left out too */
} Verdict;

/* NULL, or the cause for refusing the watch's patterns. */
const char *filter_check(const Step *step);

/* In the loop. Call filter_free() whether or not it succeeds. */
int filter_init(Filter *filter, const Job *job);
void filter_free(Filter *filter);

/* Whether filter_judge() would touch the file system for a file of this name. */
bool filter_must_look_at(const Filter *filter, const char *name);

/* These may block. Paths are absolute, and have no symlink before their last name. */

int filter_find_own_files(Filter *filter);
int filter_set_root(Filter *filter, const char *root);

/* Whether the path is one of phased's own files, or lies in its state folder. */
bool filter_covers_own(const Filter *filter, const char *path);

Verdict filter_judge(const Filter *filter, const char *path, bool is_directory);
