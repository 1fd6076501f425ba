#include "kinds/watch/filter.h"

#include <fnmatch.h>
#include <stdio.h>

#include "kinds/files/file.h"
#include "kinds/watch/records.h"

static const char *const editor_files[] = {
    "*~",               /* backups: vim, emacs, nano, kate, gedit, joe, JetBrains */
    ".*.sw[a-px]",      /* vim and nano */
    ".*.swpx",          /* vim */
    ".sw[a-px]",        /* vim, for a buffer with no name */
    ".swpx",            /* likewise */
    ".#*",              /* emacs's lock */
    "#*#",              /* emacs's auto-save */
    "*___jb_???___",    /* JetBrains */
    "*.kate-swp",       /* kate */
    ".goutputstream-*", /* gedit, and others on GLib */
    ".*.kak.??????",    /* kakoune */
    ".subl*.tmp",       /* Sublime Text */
    ".~lock.*#",        /* LibreOffice */
};

static const char *name_of(const char *path) {
    return strrchr(path, '/') + 1;
}

static const char *check_patterns(const Step *step, const ProtobufCBinaryData patterns[],
                                  size_t count, const char *verb) {
    Fault fault;

    for (size_t i = 0; i < count && !step->plan->accepted; i++) {
        ProtobufCBinaryData pattern = patterns[i];
        const char *cause = pattern_check(pattern);
        if (cause) {
            pattern.len = MIN(pattern.len, 100);
            fault_set(&fault, EINVAL, "cannot %s \"%.*s\": %s", verb, BYTES_ARGS(pattern), cause);
            return step_keep_cause(step, fault.message);
        }
    }
    return NULL;
}

const char *filter_check(const Step *step) {
    const Pb__Watch *watch = step->spec->watch;

    if (watch->n_ignore > LIMIT_WATCH_IGNORE)
        return "there are more than 256 patterns to ignore";
    if (watch->n_only > LIMIT_WATCH_IGNORE)
        return "there are more than 256 patterns in `only`";
    const char *cause = check_patterns(step, watch->ignore, watch->n_ignore, "ignore");
    return cause ? cause : check_patterns(step, watch->only, watch->n_only, "watch only");
}

static void resolve_tidily(const Step *step, ProtobufCBinaryData path, char ret[static PATH_MAX]) {
    caller_resolve(step->caller, path, ret);
    tidy_path(ret);
}

bool filter_is_repeated(const Step *step, size_t index) {
    char own[PATH_MAX], earlier[PATH_MAX];

    resolve_tidily(step, watch_path(step->spec->watch, index), own);
    for (size_t i = 0; i < index; i++) {
        resolve_tidily(step, watch_path(step->spec->watch, i), earlier);
        if (strcmp(own, earlier) == 0)
            return true;
    }
    return false;
}

/* By their spelling alone, which stays true whatever happens to the files. */
static int find_inner_paths(Filter *filter) {
    const Pb__Watch *watch = filter->step->spec->watch;
    char own[PATH_MAX], other[PATH_MAX];
    int r = 0;

    resolve_tidily(filter->step, filter->path, own);
    size_t length = strlen(own);
    for (size_t i = 0; r == 0 && i < watch_path_count(watch); i++) {
        resolve_tidily(filter->step, watch_path(watch, i), other);
        if (strncmp(own, other, length) == 0 && other[length] == '/')
            r = records_add(&filter->inner, 0, 0, other + length + 1);
    }
    return r;
}

static int own_file_init(OwnFile *file, const char *path) {
    if (!*path)
        return 0;
    file->path = strdup(path);
    return file->path ? 0 : -ENOMEM;
}

static void own_file_free(OwnFile *file) {
    free(file->path);
    free(file->target);
    *file = (OwnFile){0};
}

int filter_update_output(Filter *filter, const Job *job) {
    const Scope *scope = job_scope(job);
    OwnFile *output = &filter->own_files[OWN_OUTPUT];
    char path[PATH_MAX];

    if (!scope->hooks->command)
        return 0;
    const Pb__Exec *command = scope->hooks->command(scope->owner);
    if (!command || command->output.len == 0)
        return 0;
    caller_resolve(filter->step->caller, command->output, path);
    if (output->path && strcmp(output->path, path) == 0)
        return 0;

    own_file_free(&filter->own_files[OWN_FORMER_OUTPUT]);
    filter->own_files[OWN_FORMER_OUTPUT] = *output;
    *output = (OwnFile){0};
    return own_file_init(output, path);
}

int filter_init(Filter *filter, const Job *job, size_t index) {
    const Pb__Watch *watch = job_spec(job)->watch;
    const Places *places = job_runtime(job)->places;

    *filter = (Filter){
        .step = job_step(job), .path = watch_path(watch, index), .state_folder = places->state};
    if (watch->has_editor_files_case)
        filter->skips_editor_files = !watch->editor_files;
    else
        filter->skips_editor_files = job_scope(job)->hooks->command != NULL;

    int r = own_file_init(&filter->own_files[OWN_SOCKET], places->public_socket);
    if (r == 0)
        r = find_inner_paths(filter);
    if (r < 0)
        return r;
    return filter_update_output(filter, job);
}

void filter_free(Filter *filter) {
    patterns_free(&filter->ignored);
    patterns_free(&filter->only);
    buffer_free(&filter->inner);
    for (size_t i = 0; i < FILTER_OWN_FILES; i++)
        own_file_free(&filter->own_files[i]);
}

int filter_set_root(Filter *filter, const char *root) {
    const Pb__Watch *watch = filter->step->spec->watch;
    const Caller *caller = filter->step->caller;
    ProtobufCBinaryData directory = caller ? caller->spec->directory : bytes_of_string("");
    int r = 0;

    patterns_free(&filter->ignored);
    for (size_t i = 0; i < watch->n_ignore && r == 0; i++)
        r = patterns_add(&filter->ignored, watch->ignore[i], root, directory);

    patterns_free(&filter->only);
    if (r == 0 && watch->n_only > 0 && watch->only[0].data[0] == '!') /* all but that */
        r = patterns_add(&filter->only, bytes_of_string("*"), root, directory);
    for (size_t i = 0; i < watch->n_only && r == 0; i++)
        r = patterns_add(&filter->only, watch->only[i], root, directory);
    filter->root_length = strcmp(root, "/") == 0 ? 1 : strlen(root) + 1;
    return r;
}

/* ---- phased's own files, which are known by inode, so that no spelling hides them ---- */

int filter_find_own_files(Filter *filter) {
    char target[PATH_MAX];

    if (filter->state.st_ino == 0)
        stat(filter->state_folder, &filter->state);
    for (OwnFile *file = filter->own_files; file < filter->own_files + FILTER_OWN_FILES; file++) {
        if (!file->path)
            continue;
        snprintf(target, sizeof(target), "%s", file->path);
        file_follow_links(target);
        free(file->target);
        file->target = strdup(target);
        if (!file->target)
            return -ENOMEM;
    }
    return 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_state_folder(const Filter *filter, const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && is_same_file(&status, &filter->state);
}

static bool stat_parent(const char *path, struct stat *ret) {
    char parent[PATH_MAX];

    snprintf(parent, sizeof(parent), "%.*s", (int)(name_of(path) - path), path);
    return stat(parent, ret) == 0;
}

static bool has_name(const OwnFile *file, const char *name) {
    return file->target && strcmp(name_of(file->target), name) == 0;
}

bool filter_must_look_at(const Filter *filter, const char *name) {
    for (size_t i = 0; i < FILTER_OWN_FILES; i++) {
        const OwnFile *file = &filter->own_files[i];
        if (has_name(file, name) || (file->path && !file->target))
            return true;
    }
    return false;
}

/* By its directory and its name, since the file itself comes and goes. */
static bool is_own_file(const Filter *filter, const char *path) {
    struct stat parent, own_parent;

    for (size_t i = 0; i < FILTER_OWN_FILES; i++) {
        const OwnFile *file = &filter->own_files[i];
        if (has_name(file, name_of(path)) && stat_parent(path, &parent) &&
            stat_parent(file->target, &own_parent) && is_same_file(&parent, &own_parent))
            return true;
    }
    return false;
}

bool filter_covers_own(const Filter *filter, const char *path) {
    char above[PATH_MAX];

    snprintf(above, sizeof(above), "%s", path);
    for (; *above; *strrchr(above, '/') = '\0')
        if (is_state_folder(filter, above))
            return true;
    return is_own_file(filter, path);
}

/* ---- Entries ---- */

static bool is_editor_file(const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(editor_files); i++)
        if (fnmatch(editor_files[i], name, 0) == 0)
            return true;
    return false;
}

static bool is_inner_path(const Filter *filter, const char *path) {
    Buffer inner = filter->inner;

    for (const Record *next; (next = records_first(&inner)); inner.start += next->size)
        if (strcmp(next->text, path + filter->root_length) == 0)
            return true;
    return false;
}

static bool is_wanted(const Filter *filter, const char *path) {
    return filter->step->spec->watch->n_only == 0 ||
           patterns_match(&filter->only, path, filter->root_length) == MATCH_PLAIN;
}

Verdict filter_judge(const Filter *filter, const char *path, bool is_directory, bool git_ignores) {
    const char *name = name_of(path);

    if (filter->skips_editor_files && !is_directory && is_editor_file(name))
        return FILTER_EDITOR_FILE;
    Match ignored = patterns_match(&filter->ignored, path, (size_t)(name - path));
    if (ignored == MATCH_PLAIN || (ignored == MATCH_NONE && git_ignores) ||
        strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0 ||
        is_inner_path(filter, path))
        return FILTER_LEAVE_OUT;
    if (!is_directory)
        return is_wanted(filter, path) && !is_own_file(filter, path) ? FILTER_KEEP
                                                                     : FILTER_LEAVE_OUT;

    /* A directory that is not entered is not looked at, since it may be a mount that hangs. */
    if (filter->step->spec->watch->recursive && is_state_folder(filter, path))
        return FILTER_LEAVE_OUT;
    return is_wanted(filter, path) ? FILTER_KEEP : FILTER_PASS_THROUGH;
}
