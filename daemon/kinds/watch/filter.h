/* What a watch leaves out: what it was told to, editors' scratch files, and what phased writes. */
#pragma once

#include <sys/stat.h>

#include "job/job.h"
#include "kinds/watch/paths.h"
#include "kinds/watch/patterns.h"

enum {
    OWN_SOCKET,
    OWN_OUTPUT,        /* of the command that the watch starts */
    OWN_FORMER_OUTPUT, /* in which a run may still write after the command has been changed */
    FILTER_OWN_FILES,
};

typedef struct OwnFile {
    char *path;   /* absolute, or NULL */
    char *target; /* where its symlinks lead; NULL until that has been looked up */
} OwnFile;

typedef struct Filter {
    const Step *step;
    bool skips_editor_files;
    ProtobufCBinaryData path; /* the one of the watch's that it serves, */
    size_t root_length;       /* and of where that leads, with a slash */
    Patterns ignored, only;
    Buffer inner; /* records: the watch's other paths that lie below, which report themselves */
    const char *state_folder;
    struct stat state;
    OwnFile own_files[FILTER_OWN_FILES];
} Filter;

typedef enum Verdict {
    FILTER_KEEP,
    FILTER_PASS_THROUGH, /* a directory that does not count, though what is in it may */
    FILTER_LEAVE_OUT,
    FILTER_EDITOR_FILE, /* left out too */
} Verdict;

/* NULL, or the cause for refusing the watch's patterns. */
const char *filter_check(const Step *step);

/* Whether one of the watch's earlier paths is the same. */
bool filter_is_repeated(const Step *step, size_t index);

/* In the loop, for the watch's path of that index. Call filter_free() even if it fails. */
int filter_init(Filter *filter, const Job *job, size_t index);
void filter_free(Filter *filter);

/* In the loop, since a schedule may be changed under its trigger. 0 or -ENOMEM. */
int filter_update_output(Filter *filter, const Job *job);

/* Whether filter_judge() would touch the file system for a file of this name. */
bool filter_must_look_at(const Filter *filter, const char *name);

/* These may block. Paths are absolute, and have no symlink before their last name. */

int filter_find_own_files(Filter *filter);
int filter_set_root(Filter *filter, const char *root);

/* Whether the path is one of phased's own files, or lies in its state folder. */
bool filter_covers_own(const Filter *filter, const char *path);

Verdict filter_judge(const Filter *filter, const char *path, bool is_directory, bool git_ignores);
