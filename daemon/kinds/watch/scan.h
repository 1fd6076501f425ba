/* What the parts of a scanner share: see scanner.h. */
#pragma once

#include <stdatomic.h>

#include "kinds/watch/records.h"
#include "loop/inotify.h"
#include "phase.pb-c.h"

/* The key of a record for the loop. Its text is a path below the watched one, or empty. */
typedef enum Finding {
    FINDING_EVENT,        /* an inotify mask */
    FINDING_CHANGE,       /* a Pb__Change that was found by looking */
    FINDING_EARLY_CHANGE, /* the same, made since the job began but before it could hear of it */
    FINDING_EARLY_MISSED, /* there may have been such a change */
    FINDING_MISSED,
    FINDING_WHILE_AWAY, /* times show a change from before the restart */
    FINDING_EXISTS,     /* whether the watched path does, at a fresh look */
    FINDING_EDITING,    /* an editor's scratch file has changed */
} Finding;

/* Added to an event's mask, in bits that the kernel leaves unused there. */
#define EVENT_OPENED IN_ONLYDIR           /* made by open(2), so a close will follow */
#define EVENT_JUST_ARRIVED IN_DONT_FOLLOW /* moved away, and the event before moved it here */

typedef struct Scan {
    Buffer findings;
    size_t memory;
    int error;         /* the first; the watch cannot go on */
    const char *cause; /* in place of the error's own text */
    atomic_bool cancelled;
} Scan;

static inline void scan_fail(Scan *scan, int error) {
    if (scan->error == 0 && error < 0)
        scan->error = error;
}

/* Does nothing without a cause. */
static inline void scan_refuse(Scan *scan, const char *cause) {
    if (cause && scan->error == 0) {
        scan->error = -EINVAL;
        scan->cause = cause;
    }
}

static inline bool scan_goes_on(const Scan *scan) {
    return scan->error == 0 && !scan->cancelled;
}

static inline void scan_report(Scan *scan, Finding finding, uint32_t value, const char *path) {
    scan_fail(scan, records_add(&scan->findings, (int)finding, value, path));
}

/* All zeros, or NULL. */
static inline void *scan_alloc(Scan *scan, size_t size) {
    void *memory = calloc(1, size);
    if (memory)
        scan->memory += size;
    return memory;
}

static inline void scan_free(Scan *scan, void *memory, size_t size) {
    scan->memory -= size;
    free(memory);
}

/* Reports an event for the file at `absolute`. Only one of IN_ENTRIES touches the file system. */
void scan_report_event(Scan *scan, uint32_t mask, const char *path, const char *absolute);

/*
 * Whether a departure is half of a RENAME_EXCHANGE, and so to be passed over. For the second name,
 * the kernel tells of the file that came before it tells of the one that left.
 */
bool event_is_exchange(uint32_t mask, const char *absolute);
