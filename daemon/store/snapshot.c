#include "store/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/folder.h"
#include "proto/log.h"
#include "state/folder.h"
#include "store/vfs.h"

static int explain(int error, Fault *fault) {
    return fault_system(fault, error, "cannot make a snapshot in %s/" SNAPSHOTS_FOLDER,
                        state_folder_name());
}

/* No sync: the client's copy is the one that must last. */
static int copy_store(Database *database, const char *folder, Fault *fault) {
    char path[PATH_MAX + sizeof(STORE_FILE)];
    sqlite3 *copy;

    snprintf(path, sizeof(path), "%s/" STORE_FILE, folder);
    int code = sqlite3_open(path, &copy);
    if (code == SQLITE_OK)
        code = sqlite3_exec(copy, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL,
                            NULL);
    if (code == SQLITE_OK) {
        sqlite3_backup *backup = sqlite3_backup_init(copy, "main", database->connection, "main");
        if (backup)
            sqlite3_backup_step(backup, -1);
        code = backup ? sqlite3_backup_finish(backup) : sqlite3_errcode(copy);
    }
    int error = code == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(copy);
    sqlite3_close(copy);
    if (code == SQLITE_OK)
        return 0;
    return explain(error ? error : EIO, fault);
}

static int link_log(int from, int to, const char *name) {
    bool is_done = linkat(from, name, to, name, 0) == 0;
    return is_done || errno == ENOENT ? 0 : -errno; /* the keeper drops segments at any time */
}

int snapshot_take(Snapshot *snapshot, Database *database, Fault *fault) {
    char path[PATH_MAX];

    if (database->damaged)
        return database_refuse_damaged(database, "as an earlier request found", fault);
    if (database_open(database, fault) < 0 || vfs_verify(fault) < 0)
        return -fault->number;

    mkdirat(state_folder_fd(), SNAPSHOTS_FOLDER, S_IRWXU);
    snprintf(path, sizeof(path), "%s/" SNAPSHOTS_FOLDER "/XXXXXX", state_folder_path());
    if (!mkdtemp(path))
        return explain(errno, fault);
    memcpy(snapshot->name, path + strlen(state_folder_path()) + 1, sizeof(snapshot->name));

    AUTO_CLOSE int folder = folder_open(state_folder_fd(), snapshot->name);
    int r = folder < 0 ? folder : folder_mirror(state_folder_fd(), folder, LOG_FOLDER, link_log);
    if (r < 0)
        return explain(-r, fault);
    return copy_store(database, path, fault);
}

static void remove_from(int parent, const char *name) {
    AUTO_CLOSE int folder = folder_open(parent, name);

    unlinkat(folder, STORE_FILE, 0);
    folder_remove(parent, name);
}

void snapshot_remove(const Snapshot *snapshot) {
    if (*snapshot->name)
        remove_from(state_folder_fd(), snapshot->name);
    unlinkat(state_folder_fd(), SNAPSHOTS_FOLDER, AT_REMOVEDIR);
}

static int remove_entry(int folder, const char *name, void *context) {
    remove_from(folder, name);
    return 0;
}

void snapshots_remove_all(void) {
    if (folder_each(state_folder_fd(), SNAPSHOTS_FOLDER, remove_entry, NULL) == 0)
        unlinkat(state_folder_fd(), SNAPSHOTS_FOLDER, AT_REMOVEDIR);
}
