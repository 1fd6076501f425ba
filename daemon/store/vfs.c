#include "store/vfs.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/file_id.h"
#include "proto/limits.h"
#include "state/folder.h"
#include "state/host.h"

#define WAL_FILE STORE_FILE "-wal"
#define CLOCK_TICK (10 * NS_PER_MS) /* the longest that Linux has; file times advance by it */
#define LOCK_RETRY_US 10000
#define SAMPLE_SIZE (64 * KIB) /* in store.db, the tables' first pages and the highest id */
#define FRAMES_SIZE (64 << 10) /* SQLite's own file layer takes less than 128 KiB at once */

/* From SQLite's file format. */
enum {
    LOCK_BYTES_AT = 0x40000000,
    LOCK_BYTES = 512,
    FRAME_HEADER_SIZE = 24, /* it has a checksum of the whole log up to there */
};

/* `cp` keeps the inode of the file that it writes over, so a sample of the content is kept too. */
typedef struct OwnFile {
    const char *name;
    FileId id;
    int fd; /* or -1; that of store.db holds the lock */
    bool overwritten;
    off_t sample_at;
    size_t sample_size; /* 0 while we are changing those bytes */
    char sample[SAMPLE_SIZE];
} OwnFile;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for these three */
static OwnFile store = {.fd = -1}, wal = {.fd = -1};
static uint64_t store_unchanged_at; /* a change time at which the sample was found whole */

/* SQLite writes each frame of its log in two calls. Here a commit's frames gather for one call. */
static struct {
    sqlite3_int64 at;
    int size, last_header;
    char bytes[FRAMES_SIZE];
} frames;

static sqlite3_vfs *base_vfs, vfs;
static const sqlite3_io_methods *base_methods;
static sqlite3_io_methods store_methods, wal_methods;

/* ---- Samples ---- */

static void keep_sample(OwnFile *file, const void *bytes, size_t size, off_t at) {
    pthread_mutex_lock(&mutex);
    memcpy(file->sample, bytes, size);
    file->sample_size = size;
    file->sample_at = at;
    pthread_mutex_unlock(&mutex);
}

static void drop_sample(OwnFile *file) {
    keep_sample(file, "", 0, 0);
}

static void sample_store(void) {
    static char bytes[SAMPLE_SIZE];

    ssize_t size = pread(store.fd, bytes, sizeof(bytes), 0);
    keep_sample(&store, bytes, (size_t)MAX(size, 0), 0);
}

/* With the mutex, as are the next two. */
static void compare_sample(OwnFile *file) {
    static char bytes[SAMPLE_SIZE];

    ssize_t size =
        file->sample_size > 0 ? pread(file->fd, bytes, file->sample_size, file->sample_at) : -1;
    if (size >= 0 &&
        ((size_t)size != file->sample_size || memcmp(bytes, file->sample, file->sample_size) != 0))
        file->overwritten = true;
}

/* store.db changes only at a checkpoint, and its sample is large. A recent time may hide a change.
 */
static bool store_is_replaced(void) {
    struct stat status;

    if (file_is_displaced(state_folder_fd(), store.name, &store.id))
        return true;
    if (store.fd < 0 || fstat(store.fd, &status) < 0)
        return store.overwritten;
    uint64_t changed_at =
        (uint64_t)status.st_ctim.tv_sec * NS_PER_S + (uint64_t)status.st_ctim.tv_nsec;
    if (changed_at != store_unchanged_at)
        compare_sample(&store);
    uint64_t resolution = status.st_ctim.tv_nsec ? 2 * CLOCK_TICK : NS_PER_S;
    if (changed_at + resolution < clock_read(CLOCK_REALTIME))
        store_unchanged_at = changed_at;
    return store.overwritten;
}

static bool wal_is_replaced(void) {
    if (wal.fd < 0)
        return false;
    if (file_is_displaced(state_folder_fd(), wal.name, &wal.id))
        return true;
    compare_sample(&wal);
    return wal.overwritten;
}

int vfs_verify(Fault *fault) {
    const char *lost = NULL;

    if (state_folder_verify(fault) < 0 || host_verify(fault) < 0)
        return -ESTALE;
    pthread_mutex_lock(&mutex);
    if (store_is_replaced())
        lost = STORE_FILE;
    else if (wal_is_replaced())
        lost = WAL_FILE;
    pthread_mutex_unlock(&mutex);
    if (lost)
        return fault_set(fault, ESTALE, "%s/%s was removed, moved or replaced", state_folder_name(),
                         lost);
    return 0;
}

bool vfs_is_overwritten(void) {
    pthread_mutex_lock(&mutex);
    bool overwritten =
        (store_is_replaced() && store.overwritten) || (wal_is_replaced() && wal.overwritten);
    pthread_mutex_unlock(&mutex);
    return overwritten;
}

/* ---- What SQLite calls ---- */

static int write_store(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 at) {
    if (at >= (sqlite3_int64)SAMPLE_SIZE)
        return base_methods->xWrite(file, bytes, size, at);
    drop_sample(&store);
    int code = base_methods->xWrite(file, bytes, size, at);
    sample_store();
    return code;
}

static int truncate_store(sqlite3_file *file, sqlite3_int64 size) {
    drop_sample(&store);
    int code = base_methods->xTruncate(file, size);
    sample_store();
    return code;
}

/* Only this thread changes the sample, so it needs no mutex to look at it. */
static int write_wal_now(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 at) {
    if (at < wal.sample_at + (off_t)wal.sample_size)
        drop_sample(&wal);
    return base_methods->xWrite(file, bytes, size, at);
}

static int flush_frames(sqlite3_file *file) {
    int size = frames.size;

    if (size == 0)
        return SQLITE_OK;
    frames.size = 0;
    int code = write_wal_now(file, frames.bytes, size, frames.at);
    if (code == SQLITE_OK)
        keep_sample(&wal, frames.bytes + frames.last_header, FRAME_HEADER_SIZE,
                    frames.at + frames.last_header);
    return code;
}

static int write_wal(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 at) {
    bool is_header = size == FRAME_HEADER_SIZE;

    if (at != frames.at + frames.size || frames.size + size > FRAMES_SIZE) {
        int code = flush_frames(file);
        if (code != SQLITE_OK)
            return code;
    }
    if (frames.size == 0 && !is_header)
        return write_wal_now(file, bytes, size, at);

    if (frames.size == 0)
        frames.at = at;
    if (is_header)
        frames.last_header = frames.size;
    memcpy(frames.bytes + frames.size, bytes, (size_t)size);
    frames.size += size;
    return SQLITE_OK;
}

static int read_wal(sqlite3_file *file, void *bytes, int size, sqlite3_int64 at) {
    int code = at + size > frames.at ? flush_frames(file) : SQLITE_OK;
    return code == SQLITE_OK ? base_methods->xRead(file, bytes, size, at) : code;
}

static int sync_wal(sqlite3_file *file, int flags) {
    int code = flush_frames(file);
    return code == SQLITE_OK ? base_methods->xSync(file, flags) : code;
}

/* Each commit syncs. So frames that still wait here, or at the close, have been rolled back. */
static int truncate_wal(sqlite3_file *file, sqlite3_int64 size) {
    frames.size = 0;
    if (size < wal.sample_at + (off_t)wal.sample_size)
        drop_sample(&wal);
    return base_methods->xTruncate(file, size);
}

static int close_wal(sqlite3_file *file) {
    frames.size = 0;
    pthread_mutex_lock(&mutex);
    fd_close(&wal.fd);
    pthread_mutex_unlock(&mutex);
    return base_methods->xClose(file);
}

static int open_file(sqlite3_vfs *self, const char *path, sqlite3_file *file, int flags,
                     int *ret_flags) {
    int code = base_vfs->xOpen(base_vfs, path, file, flags, ret_flags);
    if (code != SQLITE_OK)
        return code;

    if (flags & SQLITE_OPEN_MAIN_DB) {
        base_methods = file->pMethods;
        store_methods = wal_methods = *base_methods;
        store_methods.xWrite = write_store;
        store_methods.xTruncate = truncate_store;
        wal_methods.xRead = read_wal;
        wal_methods.xWrite = write_wal;
        wal_methods.xSync = sync_wal;
        wal_methods.xTruncate = truncate_wal;
        wal_methods.xClose = close_wal;
        file->pMethods = &store_methods;
    } else if (flags & SQLITE_OPEN_WAL) {
        assert(file->pMethods == base_methods);
        file->pMethods = &wal_methods;
        drop_sample(&wal);
        pthread_mutex_lock(&mutex);
        wal.fd = openat(state_folder_fd(), WAL_FILE, O_RDONLY | O_CLOEXEC);
        file_id_read(state_folder_fd(), WAL_FILE, &wal.id);
        pthread_mutex_unlock(&mutex);
    }
    return SQLITE_OK;
}

static int delete_file(sqlite3_vfs *self, const char *path, int sync_folder) {
    if (strcmp(basename(path), WAL_FILE) == 0 && wal.id.inode &&
        file_is_displaced(state_folder_fd(), WAL_FILE, &wal.id))
        return SQLITE_OK;
    return base_vfs->xDelete(base_vfs, path, sync_folder);
}

/* SQLite would resolve the link in /proc, and then use the name that the folder had at the time. */
static int keep_path(sqlite3_vfs *self, const char *path, int size, char *ret) {
    return snprintf(ret, (size_t)size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

static int register_vfs(void) {
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, false); /* which takes a lock for each allocation */
    base_vfs = sqlite3_vfs_find("unix-none");
    if (!base_vfs)
        return -ENOMEM;
    vfs = *base_vfs;
    vfs.zName = VFS_NAME;
    vfs.xOpen = open_file;
    vfs.xDelete = delete_file;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, false);
    return 0;
}

/* ---- The lock ---- */

/* Its mode is also that of SQLite's other files. */
static int open_store(int flags) {
    pthread_mutex_lock(&mutex);
    store.fd = openat(state_folder_fd(), STORE_FILE, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    int r = store.fd < 0 ? -errno : file_id_read(store.fd, "", &store.id);
    pthread_mutex_unlock(&mutex);
    return r;
}

static int lock_store(Fault *fault) {
    struct flock range = {.l_type = F_WRLCK, .l_start = LOCK_BYTES_AT, .l_len = LOCK_BYTES};

    for (uint64_t give_up = clock_now() + LIMIT_LOCK_WAIT;
         fcntl(store.fd, F_OFD_SETLK, &range) < 0;) {
        if (errno != EAGAIN && errno != EACCES)
            return fault_system(fault, errno, "cannot lock the store %s/" STORE_FILE,
                                state_folder_name());
        if (clock_now() > give_up)
            return fault_set(fault, EBUSY,
                             "another program, such as sqlite3, has the store %s/" STORE_FILE
                             " open: close it there",
                             state_folder_name());
        usleep(LOCK_RETRY_US);
    }
    sample_store();
    return 0;
}

int vfs_open(Fault *fault) {
    store.name = STORE_FILE;
    wal.name = WAL_FILE;
    int r = register_vfs();
    if (r == 0)
        r = open_store(0);
    if (r == -ENOENT)
        return 0;
    if (r < 0)
        return fault_system(fault, -r, "cannot use the store %s/" STORE_FILE, state_folder_name());
    return lock_store(fault);
}

int vfs_create(Fault *fault) {
    int r = vfs_verify(fault);
    if (r < 0)
        return r;
    if (store.fd < 0)
        r = open_store(O_CREAT | O_EXCL);
    if (r < 0)
        return fault_system(fault, -r, "cannot make the store %s/" STORE_FILE, state_folder_name());
    return lock_store(fault);
}

void vfs_close(void) {
    /* The next daemon would apply our log to a store that it does not belong to. */
    if (wal.id.inode && store_is_replaced() &&
        !file_is_displaced(state_folder_fd(), WAL_FILE, &wal.id) && !wal.overwritten)
        renameat(state_folder_fd(), WAL_FILE, state_folder_fd(), WAL_FILE ".old");
    fd_close(&store.fd);
}
