/* Copies the daemon's snapshot under a temporary name, and renames it once it is on disk. */
#include <fcntl.h>
#include <libgen.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/folder.h"
#include "lib/stored/steps.h"
#include "proto/log.h"

#define STORE_FILE "store.db"
#define PARTIAL ".phased-backup-XXXXXX"

typedef struct Backup {
    Steps steps;
    Fault fault;
    char target[PATH_MAX]; /* absolute */
} Backup;

static int copy_file(int from, int to, const char *name) {
    AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (source < 0 || fstat(source, &status) < 0)
        return -errno;
    AUTO_CLOSE int copy =
        openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (copy < 0)
        return -errno;
    for (off_t at = 0; at < status.st_size;) {
        ssize_t size = sendfile(copy, source, &at, (size_t)MIN(status.st_size - at, INT_MAX));
        if (size == 0)
            break;
        if (size < 0 && errno != EINTR)
            return -errno;
    }
    return close(fd_take(&copy)) < 0 ? -errno : 0;
}

/* The daemon removes a snapshot's store first, so if that is still there, so were all the logs. */
static int copy_snapshot(int snapshot, int to) {
    int r = folder_mirror(snapshot, to, LOG_FOLDER, copy_file);
    if (r == 0)
        r = copy_file(snapshot, to, STORE_FILE);
    if (r == 0 && syncfs(to) < 0)
        return -errno;
    return r;
}

/* A folder that exists is filled, not replaced: it may be a mount point, or someone's directory. */
static int move_into(int partial, int folder) {
    if (fchmod(folder, S_IRWXU) < 0 || renameat(partial, LOG_FOLDER, folder, LOG_FOLDER) < 0)
        return -errno;
    if (fsync(folder) == 0 && renameat(partial, STORE_FILE, folder, STORE_FILE) == 0)
        return 0;
    int r = -errno;
    folder_remove(folder, LOG_FOLDER);
    return r;
}

/* `place` is the target if that exists, and else its parent. */
static int write_copy(int snapshot, const char *target, const char *place, bool exists) {
    char path[PATH_MAX + sizeof(PARTIAL)];
    AUTO_CLOSE int folder = folder_open(AT_FDCWD, place);

    snprintf(path, sizeof(path), "%s/" PARTIAL, place);
    if (folder < 0)
        return folder;
    if (!mkdtemp(path))
        return -errno;
    AUTO_CLOSE int partial = folder_open(AT_FDCWD, path);
    int r = partial < 0 ? partial : copy_snapshot(snapshot, partial);
    if (r == 0 && exists)
        r = move_into(partial, folder);
    else if (r == 0 && rename(path, target) < 0)
        r = -errno;
    folder_remove(AT_FDCWD, path);
    if (r == 0 && fsync(folder) < 0)
        return -errno;
    return r;
}

static int refuse_entry(int folder, const char *name, void *context) {
    Backup *backup = context;
    return fault_set(&backup->fault, ENOTEMPTY,
                     "cannot back up to %s: it is not empty (it has %s); name a new folder",
                     backup->target, name);
}

static bool is_within(const char *real_path, const char *folder) {
    char real_folder[PATH_MAX];

    if (!realpath(folder, real_folder))
        return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (real_path[length] == '/' || !real_path[length]);
}

static int back_up(Backup *backup, const char *state_folder, const char *snapshot_name) {
    char place[PATH_MAX], parent[PATH_MAX];

    bool exists = realpath(backup->target, place);
    if (!exists &&
        (errno != ENOENT || !realpath(dirname(memcpy(parent, backup->target, PATH_MAX)), place)))
        return -errno;
    if (is_within(place, state_folder))
        return fault_set(&backup->fault, EINVAL,
                         "cannot back up to %s: it is within the state folder", backup->target);
    int r = exists ? folder_each(AT_FDCWD, place, refuse_entry, backup) : 0;
    if (r < 0)
        return r;

    AUTO_CLOSE int state = open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int snapshot = state < 0 ? -errno : folder_open(state, snapshot_name);
    r = snapshot < 0 ? snapshot : write_copy(snapshot, backup->target, place, exists);
    if (r == -ENOENT && faccessat(snapshot, STORE_FILE, F_OK, 0) < 0)
        return fault_set(&backup->fault, ESTALE,
                         "cannot back up to %s: the daemon's snapshot has gone from %s, as it does "
                         "when the daemon stops",
                         backup->target, state_folder);
    return r;
}

static void take_snapshot(phase_t *phase, const phase_event *event, void *context) {
    Backup *backup = context;

    int r = back_up(backup, phase->connection.state_folder, event->data);
    if (r < 0 && !backup->fault.number)
        fault_system(&backup->fault, -r, "cannot back up to %s", backup->target);
    if (r < 0)
        callbacks_fail(phase, backup->steps.job, &backup->fault);
    else
        callbacks_fire(phase, backup->steps.job, callbacks_event(phase, PHASE_OK));
}

static void start(phase_t *phase, Job *job) {
    Pb__Backup request = PB__BACKUP__INIT;
    Backup *backup = job->state;

    if (backup->fault.number) {
        callbacks_fail(phase, job, &backup->fault);
        return;
    }
    Job *snapshot = job_start(phase, PB__JOB__KIND_BACKUP, &request.base, take_snapshot, backup);
    steps_add(phase, &backup->steps, job_id(snapshot));
}

static void set_target(Backup *backup, const char *directory) {
    char here[PATH_MAX] = "";

    if (!directory || !*directory)
        fault_set(&backup->fault, EINVAL, "a backup needs a folder");
    else if (*directory != '/' && !getcwd(here, sizeof(here)))
        fault_system(&backup->fault, errno, "cannot find the working directory");
    else if (snprintf(backup->target, PATH_MAX, "%s%s%s", here, *here ? "/" : "", directory) >=
             PATH_MAX)
        fault_system(&backup->fault, ENAMETOOLONG, "cannot back up to that folder");
}

phase_id phase_backup(phase_t *phase, const char *directory, phase_callback *then, void *context) {
    static const Handler handler = {.start = start, .release = steps_release};
    Job *job = job_start_local(phase, then, context);
    Backup *backup = job_handle(phase, job, &handler, sizeof(*backup));

    if (backup) {
        backup->steps.job = job;
        set_target(backup, directory);
    }
    return job_id(job);
}
