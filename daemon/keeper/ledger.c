#include "keeper/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "keeper.pb-c.h"
#include "proto/base/macros.h"
#include "proto/limits.h"

#define FORMAT "phased ledger 1"
#define GROWTH (16 * KIB)
#define MAPPED ((size_t)LIMIT_LEDGER * LEDGER_SLOT_SIZE)

_Static_assert(sizeof(LedgerSlot) == LEDGER_SLOT_SIZE && sizeof(LedgerHeader) == LEDGER_SLOT_SIZE,
               "no slot may straddle two sectors");

static size_t file_size(const Ledger *ledger) {
    return (1 + ledger->count) * LEDGER_SLOT_SIZE;
}

/* With its blocks allocated, so that a full disk has room for a result. */
static int resize(Ledger *ledger, size_t size) {
    int error = size > MAPPED ? EAGAIN : posix_fallocate(ledger->fd, 0, (off_t)size);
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
        if (ledger->slots[i].ending > PB__ENDING__ENDING_LOST || ledger->slots[i].pid < 0)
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
    int r = ftruncate(ledger->fd, 0) < 0 ? -errno : resize(ledger, GROWTH);
    if (r < 0)
        return r;
    *ledger->header = (LedgerHeader){.format = FORMAT, .boot = *boot};
    return begin_epoch(ledger->header);
}

static int take_over(Ledger *ledger, const BootId *boot) {
    LedgerHeader *header = ledger->header;
    bool rebooted = memcmp(&header->boot, boot, sizeof(*boot)) != 0;

    for (LedgerSlot *slot = ledger->slots; slot < ledger->slots + ledger->count; slot++) {
        if (!slot->job || slot->ending)
            continue;
        if (rebooted)
            slot->ending = PB__ENDING__ENDING_LOST;
        else if (!slot->pid) /* a child holds our lock until its exec, so this one never began */
            ledger_release(ledger, slot);
    }
    int r = rebooted && !header->clean ? begin_epoch(header) : 0;
    if (r == 0)
        header->boot = *boot;
    return r;
}

int ledger_open(Ledger *ledger, int state_folder, const BootId *boot) {
    struct stat status;

    *ledger = (Ledger){
        .fd = openat(state_folder, LEDGER_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    if (ledger->fd < 0 || flock(ledger->fd, LOCK_EX) < 0 || fstat(ledger->fd, &status) < 0)
        return -errno;
    void *map = mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_SHARED, ledger->fd, 0);
    if (map == MAP_FAILED)
        return -errno;
    ledger->header = map;
    ledger->slots = (LedgerSlot *)map + 1;
    return is_readable(ledger, (size_t)status.st_size) ? take_over(ledger, boot)
                                                       : start_afresh(ledger, boot);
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

    int r = ledger->in_use ? 0 : mark_in_use(ledger);
    if (r == 0 && ledger->first_free == ledger->count)
        r = resize(ledger, file_size(ledger) + GROWTH);
    if (r < 0)
        return r;

    LedgerSlot *slot = &ledger->slots[ledger->first_free];
    *slot = (LedgerSlot){.number = number};
    slot->job = job;
    *ret = slot;
    return 0;
}

void ledger_release(Ledger *ledger, LedgerSlot *slot) {
    slot->job = 0;
    ledger->first_free = MIN(ledger->first_free, (size_t)(slot - ledger->slots));
}
