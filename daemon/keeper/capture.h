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

typedef struct CaptureOwner {
    Loop *loop;
    bool (*may_make_files)(void);       /* false once another keeper may have the folder */
    void (*become_logger)(void);        /* gives up the ledger and the daemon */
    void (*on_log_grown)(uint64_t job); /* after its attempt has ended */
    Task *on_none;                      /* deferred when the last capture goes */
} CaptureOwner;

/* The state folder must be the working directory. */
int captures_init(CaptureOwner capture_owner);
size_t captures_count(void);

/* Keeps the slot's `log_size` and `log_cut` up to date. NULL if memory has run out. */
Capture *capture_new(LedgerSlot *slot, uint64_t log_limit);

/* Returns the end that the command writes to, or a negative errno. */
int capture_pipe(Capture *capture, LogStream stream);

/* Logs what the pipes hold and lets go of the slot. It frees itself when they have closed. */
void capture_release(Capture *capture);
