#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "lib/jobs_file/blame.h"
#include "lib/jobs_file/read.h"
#include "lib/loop/handle.h"

/* The file's folder is the directory of its jobs, and its path is how the next apply knows them. */
static int find_identity(Tree *tree, char identity[static PATH_MAX]) {
    const char *path = tree->name, *slash = strrchr(path, '/');
    char copy[PATH_MAX], folder[PATH_MAX];
    struct stat status;

    if (strcmp(path, "-") != 0) {
        snprintf(copy, sizeof(copy), "%s", path);
        if (stat(path, &status) < 0 || !realpath(dirname(copy), folder))
            return fault_system(&tree->fault, errno, "cannot read %.300s", path);
        if (S_ISDIR(status.st_mode))
            return fault_system(&tree->fault, EISDIR, "cannot read %.300s", path);
        if (snprintf(identity, PATH_MAX, "%s/%s", folder[1] ? folder : "",
                     slash ? slash + 1 : path) >= PATH_MAX)
            return fault_system(&tree->fault, ENAMETOOLONG, "cannot read %.300s", path);
        /* /dev/stdin and /dev/fd/N lead to a file, but name no place of it. */
        if (S_ISREG(status.st_mode) && strcmp(folder, "/dev") != 0 &&
            strncmp(folder, "/proc/", strlen("/proc/")) != 0)
            return 0;
    }
    return fault_set(&tree->fault, EINVAL,
                     "%.300s is a stream, and jobs belong to the path of their file; save it in "
                     "the folder where they are to run, and apply that",
                     path);
}

static int read_text(Tree *tree, Buffer *text) {
    AUTO_CLOSE int fd = open(tree->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    while (fd >= 0) {
        void *room = buffer_reserve(text, 64 * KIB);
        ssize_t size = room ? read(fd, room, 64 * KIB) : -1;
        if (size == 0)
            return 0;
        if (size < 0)
            break;
        text->end += (size_t)size;
        if (buffer_size(text) > LIMIT_JOBS_FILE)
            return fault_set(&tree->fault, EFBIG,
                             "%.300s is larger than the limit of 64 MiB; split it", tree->name);
    }
    return fault_system(&tree->fault, errno, "cannot read %.300s", tree->name);
}

static int describe(Tree *tree, Arena *arena, Pb__Apply *apply) {
    AUTO_BUFFER Buffer text = {0};
    char identity[PATH_MAX] = "";

    if (find_identity(tree, identity) < 0 || read_text(tree, &text) < 0 ||
        tree_parse(tree, bytes_of_buffer(&text)) < 0)
        return -tree->fault.number;
    apply->jobs_file = bytes_copy(arena, bytes_of_string(identity));
    return jobs_file_read(tree, arena, apply);
}

/* The job's state is its Tree, for the line of what the daemon refuses. */
static void hear_result(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    Tree *tree = job->state;
    Fault fault;

    if (event.status == PHASE_ERROR) {
        blame_step(tree, sent->step, event.message);
        fault = tree->fault; /* the state is freed before the callback */
        event.message = fault.message;
    }
    for (size_t i = 0; i < sent->n_applied; i++) {
        phase_event item = event;
        item.more = sent->n_applied - 1 - i;
        item.job = sent->applied[i]->job;
        callbacks_report(phase, job, item, &sent->applied[i]->base);
    }
    job->then = NULL;
    callbacks_run(phase, job, &event);
}

static void fail_unsent(phase_t *phase, Job *job) {
    callbacks_fail(phase, job, &((Tree *)job->state)->fault);
}

static void release_tree(phase_t *phase, Job *job) {
    arena_free(&((Tree *)job->state)->arena);
}

phase_id phase_apply(phase_t *phase, const char *path, bool dry_run, phase_callback *each,
                     void *context) {
    static const Handler handler = {fail_unsent, hear_result, release_tree};
    Pb__Apply apply = PB__APPLY__INIT;
    Tree tree = {0};
    Job *job;

    if (handle_error(phase))
        return 0;
    apply.dry_run = dry_run;
    tree.name = arena_copy_string(&tree.arena, path ? path : "");
    if (!tree.name) {
        fault_system(&phase->connection.fault, ENOMEM, "cannot start a job");
        return 0;
    }
    if (describe(&tree, &phase->outbox.arena, &apply) < 0)
        job = job_start_local(phase, each, context);
    else
        job = job_start(phase, PB__JOB__KIND_APPLY, &apply.base, each, context);

    Tree *kept = job_handle(phase, job, &handler, sizeof(*kept));
    if (!kept) {
        arena_free(&tree.arena);
        return 0;
    }
    *kept = tree;
    job->has_effect = !job->local;
    return job->id;
}
