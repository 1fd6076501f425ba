/*
 * What the keeper must not forget: a slot for each attempt, from before its fork until the daemon
 * has stored its result. The file is mapped, so an entry costs no system call and outlives a kill.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/file_id.h"
#include "common/process/process.h"
#include "proto/limits.h"

#define LEDGER_FILE "ledger" /* in the state folder */

enum {
    LEDGER_SLOT_SIZE = 128
};

/* Most fields are those of a Run. The two atomic ones are written after those they vouch for. */
typedef struct LedgerSlot {
    _Alignas(LEDGER_SLOT_SIZE) _Atomic uint64_t job; /* 0 if the slot is free */
    uint32_t number, queue_slot;
    uint64_t started_at;
    uint64_t forked, born; /* by process_clock(): the process was made between the two */
    uint64_t ran_ns, log_size;
    _Atomic uint32_t ending;
    int32_t pid, exit_code, error;
    uint32_t signal, obstacle, log_cut, unconfirmed;
    uint64_t grace_ns;    /* counts only with */
    uint32_t stop_signal; /* this, which is 0 for the defaults */
    uint64_t cpu_ns, peak_memory;
} LedgerSlot;

static inline int slot_stop_signal(const LedgerSlot *slot) {
    return slot->stop_signal ? (int)slot->stop_signal : SIGTERM;
}

static inline uint64_t slot_grace(const LedgerSlot *slot) {
    return slot->stop_signal ? slot->grace_ns : LIMIT_GRACE;
}

typedef struct LedgerHeader {
    _Alignas(LEDGER_SLOT_SIZE) char format[16];
    uint64_t epoch;
    BootId boot;
    uint32_t clean; /* the disk has every attempt, and none is running */
    FileId file;    /* its own, which a copy does not share. Zeros in the first release's ledgers */
    uint64_t stamp; /* changes with each attempt */
} LedgerHeader;

typedef struct Ledger {
    int fd;
    FileId file;
    uint64_t stamp; /* what the header has, unless the file was written over */
    LedgerHeader *header;
    LedgerSlot *slots; /* they never move */
    size_t count;
    size_t first_free; /* none before it is */
    bool in_use;       /* and the disk knows */
} Ledger;

/*
 * Waits a moment for another keeper to exit. A slot that has no ending then is of a process that
 * was made in this boot, for this state folder. Call ledger_close() whether or not it succeeds.
 */
int ledger_open(Ledger *ledger, int state_folder, const BootId *boot);
void ledger_close(Ledger *ledger);

int ledger_take(Ledger *ledger, uint64_t job, uint32_t number, LedgerSlot **ret);
void ledger_release(Ledger *ledger, LedgerSlot *slot);

int ledger_sync(Ledger *ledger);

/* Whether its file was removed, moved or replaced. If so, ledger_write_again() makes another. */
bool ledger_is_displaced(const Ledger *ledger, int state_folder);
int ledger_write_again(Ledger *ledger, int state_folder);

/* If other content was copied into its file, this ends the epoch, and the keeper must exit. */
bool ledger_check_overwritten(Ledger *ledger);

/*
 * A copy empties the file first, and until it is filled, any use of a slot raises SIGBUS. With this
 * the keeper then removes the file and exits, so that the next one does not trust the copy.
 */
void ledger_catch_truncation(const Ledger *ledger, int state_folder);

/* Lets the epoch outlast a reboot. Only for when nothing is running. */
void ledger_mark_clean(Ledger *ledger);

/* ---- For the daemon, which only reads ---- */

bool ledger_is_locked(int state_folder);

/* Raises `highest` to the highest id in it. */
int ledger_highest_job(int state_folder, uint64_t *highest);

/* Raises `longest` to the longest grace period of an attempt that has not ended. */
int ledger_longest_grace(int state_folder, uint64_t *longest);
