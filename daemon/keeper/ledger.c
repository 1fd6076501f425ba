#include "keeper/ledger.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/macros.h"
#include "keeper.pb-c.h"
#include "keeper/stop_command.h"
#include "proto/limits.h"
#include "proto/log.h"

#define FORMAT "phased ledger 1"
#define NEW_FILE LEDGER_FILE ".new"
#define LOCK_WAIT (2 * NS_PER_S)
#define LOCK_RETRY_US 1000
#define GROWTH (16 * KIB)
#define MAPPED ((size_t)LIMIT_LEDGER * LEDGER_SLOT_SIZE)

_Static_assert(sizeof(LedgerSlot) == LEDGER_SLOT_SIZE && sizeof(LedgerHeader) == LEDGER_SLOT_SIZE,
               "no slot may straddle two sectors");

static size_t file_size(const Ledger *ledger) {
    return (1 + ledger->count) * LEDGER_SLOT_SIZE;
}

/* With its blocks allocated, so that a full disk has room for a result. */
static int resize(Ledger *ledger, size_t size) {
    if (size > MAPPED)
        return -EAGAIN;
    int error = posix_fallocate(ledger->fd, 0, (off_t)size);
    if (!error)
        ledger->count = size / LEDGER_SLOT_SIZE - 1;
    return -error;
}

static bool is_readable(Ledger *ledger, size_t size) {
    if (size == 0 || size % GROWTH != 0 || size > MAPPED ||
        memcmp(ledger->header->format, FORMAT, sizeof(FORMAT)) != 0 || ledger->header->epoch == 0)
        return false;
    ledger->count = size / LEDGER_SLOT_SIZE - 1;
    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->slots[i].ending > PB__ENDING__ENDING_OUT_OF_MEMORY || ledger->slots[i].pid < 0)
            return false;
    return true;
}

static int begin_epoch(LedgerHeader *header) {
    if (getrandom(&header->epoch, sizeof(header->epoch), 0) < 0)
        return -errno;
    header->epoch |= 1;
    return 0;
}

static int start_afresh(Ledger *ledger, const BootId *boot) {
    if (ftruncate(ledger->fd, 0) < 0)
        return -errno;
    int r = resize(ledger, GROWTH);
    if (r < 0)
        return r;
    *ledger->header = (LedgerHeader){.format = FORMAT, .boot = *boot, .file = ledger->file};
    return begin_epoch(ledger->header);
}

/* A ledger that does not name its file is an original only if that is older than what it holds. */
static bool predates_its_content(const Ledger *ledger, const struct stat *status) {
    uint64_t born = ledger->file.born;

    for (size_t i = 0; i < ledger->count; i++)
        if (ledger->slots[i].started_at && ledger->slots[i].started_at < born)
            return false;
    return born &&
           born <= (uint64_t)status->st_mtim.tv_sec * NS_PER_S + (uint64_t)status->st_mtim.tv_nsec;
}

/* A snapshot differs only in its device, and a reboot may give devices other numbers. */
static bool is_copy(const Ledger *ledger, const struct stat *status, bool rebooted) {
    const FileId *was = &ledger->header->file, *is = &ledger->file;

    if (!was->inode)
        return !predates_its_content(ledger, status);
    return was->inode != is->inode || was->born != is->born ||
           (was->device != is->device && !rebooted);
}

static int take_over(Ledger *ledger, int state_folder, const struct stat *status,
                     const BootId *boot) {
    LedgerHeader *header = ledger->header;
    bool rebooted = memcmp(&header->boot, boot, sizeof(*boot)) != 0;
    bool copied = is_copy(ledger, status, rebooted);

    for (LedgerSlot *slot = ledger->slots; slot < ledger->slots + ledger->count; slot++) {
        if (!slot->job || slot->ending)
            continue;
        if (rebooted || copied)
            slot->ending = PB__ENDING__ENDING_LOST;
        else if (!slot->pid) /* a child holds our lock until it is here, so none began */
            ledger_release(ledger, slot);
    }
    int r = 0;
    if (copied)
        r = stop_commands_remove_all(state_folder);
    if (r == 0 && (copied || (rebooted && !header->clean)))
        r = begin_epoch(header);
    if (r < 0)
        return r;
    header->boot = *boot;
    header->file = ledger->file;
    ledger->stamp = header->stamp;
    return 0;
}

/* A keeper that waited for good would keep the daemon from the one that has the lock. */
static int lock(int fd) {
    for (uint64_t give_up = clock_now() + LOCK_WAIT; flock(fd, LOCK_EX | LOCK_NB) < 0;) {
        if (errno != EWOULDBLOCK || clock_now() > give_up)
            return -errno;
        usleep(LOCK_RETRY_US);
    }
    return 0;
}

static int open_locked(int state_folder, const char *name, FileId *ret_id) {
    AUTO_CLOSE int fd = openat(state_folder, name, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    int r = lock(fd);
    if (r == 0)
        r = file_id_read(fd, "", ret_id);
    return r < 0 ? r : fd_take(&fd);
}

/* Through a descriptor of its own, or a child that shares the mapping would hold the lock too. */
static void *map_file(void *address, int flags, int locked) {
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", locked);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return MAP_FAILED;
    return mmap(address, MAPPED, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);
}

int ledger_open(Ledger *ledger, int state_folder, const BootId *boot) {
    struct stat status;

    *ledger = (Ledger){0};
    ledger->fd = open_locked(state_folder, LEDGER_FILE, &ledger->file);
    if (ledger->fd < 0)
        return ledger->fd;
    if (fstat(ledger->fd, &status) < 0)
        return -errno;
    void *map = map_file(NULL, 0, ledger->fd);
    if (map == MAP_FAILED)
        return -errno;
    ledger->header = map;
    ledger->slots = (LedgerSlot *)map + 1;
    if (!is_readable(ledger, (size_t)status.st_size))
        return start_afresh(ledger, boot);
    return take_over(ledger, state_folder, &status, boot);
}

bool ledger_is_displaced(const Ledger *ledger, int state_folder) {
    return file_is_displaced(state_folder, LEDGER_FILE, &ledger->file);
}

int ledger_write_again(Ledger *ledger, int state_folder) {
    ssize_t size = (ssize_t)file_size(ledger);
    FileId id;

    unlinkat(state_folder, NEW_FILE, 0);
    AUTO_CLOSE int fd = open_locked(state_folder, NEW_FILE, &id);
    if (fd < 0)
        return fd;
    errno = ENOSPC; /* for a short write */
    if (write(fd, ledger->header, (size_t)size) != size ||
        pwrite(fd, &id, sizeof(id), offsetof(LedgerHeader, file)) < 0 || fdatasync(fd) < 0 ||
        renameat(state_folder, NEW_FILE, state_folder, LEDGER_FILE) < 0)
        return -errno;

    /* The file that was moved aside may come back, and will lack the attempts from now on. */
    ledger->header->file.born++;
    if (map_file(ledger->header, MAP_FIXED, fd) == MAP_FAILED)
        return -errno;
    fd_close(&ledger->fd);
    ledger->fd = fd_take(&fd);
    ledger->file = id;
    return 0;
}

bool ledger_check_overwritten(Ledger *ledger) {
    LedgerHeader *header = ledger->header;

    if (header->stamp == ledger->stamp && header->file.inode == ledger->file.inode)
        return false;
    begin_epoch(header);
    return true;
}

static struct {
    const Ledger *ledger;
    int state_folder;
} for_handler;

/* If the copy is whole by now, the access is repeated and the next check finds it. */
static void on_bus_error(int number) {
    const Ledger *ledger = for_handler.ledger;
    struct stat status;

    if (fstat(ledger->fd, &status) < 0 || (size_t)status.st_size >= file_size(ledger))
        return;
    if (!ledger_is_displaced(ledger, for_handler.state_folder))
        unlinkat(for_handler.state_folder, LEDGER_FILE, 0);
    _exit(EXIT_FAILURE);
}

void ledger_catch_truncation(const Ledger *ledger, int state_folder) {
    struct sigaction once = {.sa_handler = on_bus_error, .sa_flags = (int)SA_RESETHAND};

    for_handler.ledger = ledger;
    for_handler.state_folder = state_folder;
    sigaction(SIGBUS, &once, NULL);
}

void ledger_close(Ledger *ledger) {
    if (ledger->header)
        munmap(ledger->header, MAPPED);
    ledger->header = NULL;
    fd_close(&ledger->fd);
}

int ledger_sync(Ledger *ledger) {
    return fdatasync(ledger->fd) < 0 ? -errno : 0;
}

void ledger_mark_clean(Ledger *ledger) {
    if (ledger->header->clean || ledger_sync(ledger) < 0)
        return;
    ledger->header->clean = true;
    ledger->in_use = false;
    ledger_sync(ledger);
}

static int mark_in_use(Ledger *ledger) {
    ledger->header->clean = false;
    int r = ledger_sync(ledger);
    ledger->in_use = r == 0;
    return r;
}

int ledger_take(Ledger *ledger, uint64_t job, uint32_t number, LedgerSlot **ret) {
    while (ledger->first_free < ledger->count && ledger->slots[ledger->first_free].job)
        ledger->first_free++;

    int r = 0;
    if (!ledger->in_use)
        r = mark_in_use(ledger);
    if (r == 0 && ledger->first_free == ledger->count)
        r = resize(ledger, file_size(ledger) + GROWTH);
    if (r < 0)
        return r;

    ledger->header->stamp = ++ledger->stamp;
    LedgerSlot *slot = &ledger->slots[ledger->first_free];
    *slot = (LedgerSlot){.number = number};
    slot->job = job;
    *ret = slot;
    return 0;
}

void ledger_release(Ledger *ledger, LedgerSlot *slot) {
    assert(slot >= ledger->slots && slot < ledger->slots + ledger->count);
    slot->job = 0;
    ledger->first_free = MIN(ledger->first_free, (size_t)(slot - ledger->slots));
}

/* ---- For the daemon ---- */

bool ledger_is_locked(int state_folder) {
    AUTO_CLOSE int fd = openat(state_folder, LEDGER_FILE, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/* Raises `highest` to the highest `measure` of any slot. */
static int find_highest(int state_folder, uint64_t (*measure)(const LedgerSlot *slot),
                        uint64_t *highest) {
    LedgerSlot slots[GROWTH / LEDGER_SLOT_SIZE];
    ssize_t size;

    AUTO_CLOSE int fd = openat(state_folder, LEDGER_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;
    for (off_t at = sizeof(LedgerHeader); (size = pread(fd, slots, sizeof(slots), at)) > 0;
         at += size)
        for (size_t i = 0; i < (size_t)size / LEDGER_SLOT_SIZE; i++)
            *highest = MAX(*highest, measure(&slots[i]));
    return size < 0 ? -errno : 0;
}

static uint64_t plausible_job(const LedgerSlot *slot) {
    return slot->job < LOG_IMPLAUSIBLE_JOB ? slot->job : 0;
}

int ledger_highest_job(int state_folder, uint64_t *highest) {
    return find_highest(state_folder, plausible_job, highest);
}

static uint64_t grace_if_running(const LedgerSlot *slot) {
    return slot->job && !slot->ending ? slot_grace(slot) : 0;
}

int ledger_longest_grace(int state_folder, uint64_t *longest) {
    return find_highest(state_folder, grace_if_running, longest);
}
