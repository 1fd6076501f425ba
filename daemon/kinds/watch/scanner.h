/*
 * The half of a watch that touches the file system: its route, its tree and its filter. It turns
 * the kernel's events into findings (scan.h).
 *
 * Any of its calls may hang, so it works on a thread. While it is `busy` that thread owns it, and
 * the loop only queues events. Otherwise the loop owns it, and handles those events itself that
 * need no look at a file.
 */
#pragma once

#include "kinds/watch/tree.h"
#include "stored.pb-c.h"

typedef struct Scanner Scanner;

/* How the files stood when the thread last finished. */
typedef struct ScannerState {
    uint64_t inode, digest;
} ScannerState;

typedef struct ScannerHooks {
    void (*busy)(Scanner *scanner);
    void (*found)(Scanner *scanner, const Record *finding);
    /* All findings have been passed on. It stays `busy` if more events have come. */
    void (*scanned)(Scanner *scanner, ScannerState state);
    /* `cause` may be NULL. The scanner must be stopped. */
    void (*failed)(Scanner *scanner, int error, const char *cause);
    /* Some time after scanner_stop(): its memory may go. */
    void (*freed)(Scanner *scanner);
} ScannerHooks;

struct Scanner {
    /* The loop's own. */
    Job *job; /* held until the scanner is freed; NULL if it never started */
    const ScannerHooks *hooks;
    Work work;
    Strand strand;
    Task proceed;
    InotifySubscription overflow;
    Buffer queued;   /* events that came since the thread was last given some */
    bool overflowed; /* and some were dropped */
    bool mounts_changed;
    bool busy, on_pool;
    size_t charged;

    /* The thread's, while `on_pool`. */
    Buffer events;
    bool must_look, must_check_mounts, has_looked, freed;
    uint64_t started_at;
    bool resumed;
    Pb__Checkpoint before; /* if resumed */
    Scan scan;
    Sources sources;
    Route route;
    Filter filter;
    Tree tree;
};

/* For the watch's path of that index. `before` may be NULL. It is `busy` when this returns 0. */
int scanner_start(Scanner *scanner, Job *job, size_t index, const ScannerHooks *hooks,
                  const Pb__Checkpoint *before);

/* No hook but `freed` is called after this. It does not wait for the thread. */
void scanner_stop(Scanner *scanner);
