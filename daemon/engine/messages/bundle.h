/*
 * The messages of one row. A bundle always knows how many of them are in each live state. All else,
 * their data above all, is in its contents, which are read when they are needed and then let go.
 */
#pragma once

#include "engine/jobs/stored_job.h"

enum {
    BUNDLE_MESSAGES = 128, /* a change to one message writes them all, so a bundle stays small */
    BUNDLE_BYTES = 16 << 10,
};

#define READ_AGAIN NS_PER_S /* after the store could not give a bundle's contents */

typedef struct Bundle Bundle;

typedef struct Message {
    Bundle *bundle;
    Pb__MessageState progress;
    ProtobufCBinaryData data; /* within the bundle's input */
    struct Worker *worker;    /* while it is RUNNING */
    List in_worker;
    bool sent;                  /* to that worker */
    bool answer_changed;        /* since the last commit, */
    ProtobufCBinaryData answer; /* to this frame with an Answer, or to none */
} Message;

typedef struct Contents {
    ProtobufCBinaryData input; /* each message's data, in a frame */
    Message messages[];
} Contents;

struct Bundle {
    StoredJob job;
    HeapNode in_heap;   /* while it has a QUEUED message */
    Contents *contents; /* or NULL */
    List in_open;       /* if its contents may be idle */
    uint8_t counts[LIVE_STATES];
    uint8_t cursor; /* none before it is QUEUED */
    Timer timer;    /* for delays, back-offs and timeouts */
};

// NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none
#define EACH_MESSAGE(item, bundle)                     \
    for (Message *item = (bundle)->contents->messages; \
         item < (bundle)->contents->messages + (bundle)->job.span; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint32_t message_index(const Message *message) {
    return (uint32_t)(message - message->bundle->contents->messages);
}

static inline uint64_t message_id(const Message *message) {
    return stored_first_id(&message->bundle->job) + message_index(message);
}

/* The bundle must be open. */
static inline Message *message_of(const StoredJob *job, uint64_t id) {
    const Bundle *bundle = (const Bundle *)job;

    assert(bundle->contents && id >= stored_first_id(job) && id <= job->id);
    return &bundle->contents->messages[id - stored_first_id(job)];
}

/* The start of its data, as a record's `argv`. */
ProtobufCBinaryData *message_preview(ProtobufCBinaryData data, Arena *arena);

/* ---- contents.c ---- */

/* For a new bundle, whose messages all start so. 0 or -ENOMEM. */
int contents_make(Bundle *bundle, const ProtobufCBinaryData *data, const Pb__MessageState *start);

/* From its row. 0, -ENOMEM or -EBADMSG. */
int contents_load(Bundle *bundle, const Pb__Progress *progress, ProtobufCBinaryData input);

/* Reads them, unless it has them. They last until messages_release_memory(). */
int contents_open(StoredJob *job, Fault *fault);
void contents_free(StoredJob *job);

/* Has messages_release_memory() look at it. */
void contents_may_be_idle(Bundle *bundle);

void contents_save(StoredJob *job, Pb__Progress *progress, Arena *arena);

/* Replaces what its worker said last. Clearing it cannot fail. */
int message_set_answer(Message *message, const Pb__Answer *answer);

/* `*ret` is NULL if it has none. */
int message_read_answer(const Message *message, Arena *arena, const Pb__Answer **ret, Fault *fault);

/* The room that those messages take for which `counts` is true, with their answers. */
uint64_t contents_size(const Bundle *bundle, bool (*counts)(const StoredJob *job, uint64_t id));
