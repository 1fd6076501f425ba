/*
 * The pipes from a command to its log. A capture outlasts its attempt while a process that was left
 * in the background still holds one of them. When descriptors run short, such leftovers move to a
 * logger: a fork of the keeper that does nothing else, and exits when they have closed.
 */
#pragma once

#include "keeper/ledger.h"
#include "loop/loop.h"
#include "proto/log.h"

typedef struct Capture Capture;

typedef struct Captures {
    Loop *loop;
    const char *state_folder;
    bool (*may_make_files)(void);       /* false once another keeper may have the folder */
    void (*become_logger)(void);        /* gives up the ledger and the daemon */
    void (*on_log_grown)(uint64_t job); /* after its attempt has ended */
    size_t count, most;
    List leftovers;
    Task *on_none; /* deferred when the last one goes */
} Captures;

/* Keeps the slot's `log_size` and `log_cut` up to date. NULL if memory has run out. */
Capture *capture_new(Captures *captures, LedgerSlot *slot);

/* Returns the end that the command writes to, or a negative errno. */
int capture_pipe(Capture *capture, LogStream stream);

/* Logs what the pipes hold and lets go of the slot. It frees itself when they have closed. */
void capture_release(Capture *capture);
