/*
 * The submission that callbacks are making. Nothing is packed until it is sent, so that a job's
 * settings can still change, and so that neighbours of one shape can share a description. That
 * at least doubles the rate of a burst, of cancels and emits too.
 */
#pragma once

#include <phase.h>

#include "lib/connection/connection.h"

typedef enum DraftType {
    DRAFT_AFTER, /* neighbours of these four types are sent in bulk */
    DRAFT_IMMEDIATE,
    DRAFT_CANCEL,
    DRAFT_WITHHOLD, /* Cancel.withheld */
    DRAFT_JOB,
    DRAFT_SKIPPED, /* a job that is not sent, or goes in the description of one before it */
    DRAFT_REFUSED, /* the same for one whose descriptors are still to be closed */
    DRAFT_CALLER,
} DraftType;

typedef struct Draft {
    phase_id id;
    union {
        uint64_t delay;
        Pb__Job *job;
        Pb__Caller *caller;
    };
    uint64_t called; /* DRAFT_AFTER: outbox_note_call() */
    const void *payload;
    uint32_t payload_size;
    DraftType type;
} Draft;

typedef struct Outbox {
    Buffer drafts;
    Arena arena;        /* all that they point to */
    Buffer payloads;    /* of the bulk description that is being packed */
    FdLists fd_lists;   /* of the drafts that have `descriptors`, in their order */
    uint64_t last_call; /* the latest reading in a draft */
    bool out_of_memory;
} Outbox;

static inline size_t outbox_count(const Outbox *outbox) {
    return buffer_size(&outbox->drafts) / sizeof(Draft);
}

static inline bool outbox_has_drafts(const Outbox *outbox) {
    return outbox_count(outbox) > 0 || outbox->out_of_memory;
}

static inline Draft *outbox_draft(const Outbox *outbox, size_t index) {
    return (Draft *)buffer_data(&outbox->drafts) + index;
}

/* The reading from which a timer or a timeout that is set now counts. */
static inline uint64_t outbox_note_call(Outbox *outbox) {
    return outbox->last_call = clock_read(CLOCK_BOOTTIME);
}

/* When memory runs out, these return false or NULL, and outbox_send() fails the connection. */
bool outbox_add(Outbox *outbox, Draft draft);
void *outbox_alloc(Outbox *outbox, size_t size);
void *outbox_copy(Outbox *outbox, const void *bytes, size_t size);

/* The draft's own description, which it gets now if it had none. */
Pb__Job *outbox_describe(Outbox *outbox, Draft *draft);

/* Queues the drafts and a Submit on the connection, and empties the outbox. */
void outbox_send(Outbox *outbox, Connection *connection, bool answer);
void outbox_free(Outbox *outbox);
