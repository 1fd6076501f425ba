/*
 * A stored message, and its life.
 *
 *   WAITING  for its delay or back-off -> QUEUED
 *   QUEUED   for a worker              -> RUNNING
 *   RUNNING  under a lease             -> OK; QUEUED or WAITING again; or FAILED or TIMEOUT
 *
 * A row and an Entry for each would cost more than all the rest. So the consecutive messages of one
 * put are a bundle, which is one Entry: it waits while any of them lives, and then ends.
 */
#pragma once

#include "registry/entry.h"

enum {
    BUNDLE_MESSAGES = 128, /* a change to one message writes them all, so a bundle stays small */
    BUNDLE_BYTES = 16 << 10,
    DEFAULT_MESSAGE_RETRY = 3,
};

typedef struct Bundle Bundle;

typedef struct Message {
    Bundle *bundle;
    Pb__Standing standing;
    ProtobufCBinaryData data;   /* within the entry's input */
    ProtobufCBinaryData answer; /* a frame with an Answer, if its worker gave one */
    struct Worker *worker;      /* while it is RUNNING */
    List in_worker;
    uint32_t changed_in; /* the write of its bundle that has its last change */
    unsigned children;   /* live jobs that depend on it */
    bool answered;       /* so the store has, or needs, a row for its answer */
    bool sent;           /* to that worker */
} Message;

struct Bundle {
    Entry *entry; /* NULL for one that is only being listed */
    uint32_t count, live, queued;
    uint32_t cursor;         /* none before it is QUEUED */
    uint32_t writes, synced; /* that have begun, and the last that is on disk */
    Message messages[];
};

static inline uint32_t message_index(const Message *message) {
    return (uint32_t)(message - message->bundle->messages);
}

static inline uint64_t message_id(const Message *message) {
    return message->bundle->entry->first_id + message_index(message);
}

static inline bool message_has_ended(const Message *message) {
    return state_has_ended(message->standing.state);
}

static inline bool message_is_saved(const Message *message) {
    return message->changed_in <= message->bundle->synced;
}

/* The one with that id, if the entry that covers it is a bundle. 0 stands for the entry's name. */
static inline Message *entry_message(const Entry *entry, uint64_t id) {
    return entry && entry->bundle ? &entry->bundle->messages[id ? id - entry->first_id : 0] : NULL;
}

static inline uint32_t put_retry(const Pb__Put *put) {
    return put->has_retry_case ? put->retry : DEFAULT_MESSAGE_RETRY;
}

/* ---- message.c. Each `now` is the time of day, which messages that move together share. ---- */

/* Adds a message to its queue's accounts, or with -1 takes it off them. */
void message_count(Message *message, int change);
void message_save(Message *message);
void message_set_state(Message *message, Pb__State state);

/* These end its lease. A suspect may have ended its worker, or been merely beside one that did. */
void message_complete(Message *message, uint64_t now);
void message_fail(Message *message, Pb__Cause cause, int32_t exit_code, uint64_t now);
void message_suspect(Message *message, Pb__Cause cause);
void message_give_back(Message *message);

/* Replaces what its worker said last. */
int message_answer(Message *message, ProtobufCBinaryData result, bool cut, const char *reason);

void message_cancel(Message *message);
int message_retry(Message *message);
void message_remove(Message *message);

/* ---- bundle.c ---- */

extern const EntryType bundle_type;

/* Has the bundle look over its messages at that time of day, or earlier. */
void bundle_wake_at(Bundle *bundle, uint64_t at);

/* How many of its messages did not end `ok`. */
uint32_t bundle_unsuccessful(const Bundle *bundle);

/* Failed messages never expire. The room that the others take, and their removal. */
uint64_t bundle_expiring_size(const Bundle *bundle);
void bundle_expire(Bundle *bundle);

/* ---- packing.c: a bundle as the store has it ---- */

int bundle_append_data(Buffer *input, ProtobufCBinaryData data);

/* Its messages point into `input`. NULL if memory runs out. */
Bundle *bundle_new(ProtobufCBinaryData input, const Pb__Standing *standing);
int bundle_unpack(ProtobufCBinaryData input, const Pb__Progress *progress, Bundle **ret);
void bundle_free(Bundle *bundle);

/* Gives the bundle to an entry whose id is that of its last message. */
void bundle_attach(Bundle *bundle, Entry *entry);

int bundle_restore_answers(Bundle *bundle, ProtobufCBinaryData frames);
void bundle_write(Entry *entry, StoreRequest *request);

/* ---- put.c ---- */

/* How far a put has come. It starts as zeros. */
typedef struct Putting {
    uint64_t first_id; /* the others follow it */
    size_t count;
    Template *template;
    uint64_t now, replaces;
} Putting;

/* An operation's `apply`, which has looked up the name. 0, OPERATION_GOES_ON or an error. */
int messages_put(Registry *registry, const Pb__Put *put, Putting *putting, Fault *fault);

/* ---- record.c ---- */

/* With its data and its worker's answer. NULL if memory runs out. */
Pb__Record *record_of_message(const Message *message, Arena *arena);

/*
 * Appends a pointer to the record of each message above `after` in a row of a listing. Gives 0 if
 * the row is not a bundle's, and 1 if it is.
 */
int records_of_bundle(Registry *registry, const Value *columns, uint64_t after, Arena *arena,
                      Buffer *records);
