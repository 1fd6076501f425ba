/*
 * A queue decides when its commands start.
 *
 * Before a command starts, a mark that it may have is put on disk. While a queue's commands are
 * short, it marks some ahead, so that their starts share a sync.
 */
#pragma once

#include "registry/entry.h"
#include "registry/messages/mailbox.h"

struct JobQueue {
    const char *name;
    Registry *registry;
    Pb__QueueSettings settings;
    List link;

    Heap marked, unmarked;                    /* the QUEUED entries */
    List marks;                               /* those of `marked`, by the time of their marks */
    List running;                             /* by slot */
    uint64_t counts[PB__STATE__STATE_OK + 1]; /* the last: ended, but not yet on disk */
    uint64_t ended;
    List waiters;     /* tasks that run once it has no entry */
    size_t schedules; /* live ones, whose runs will come here */

    Mailbox mailbox;

    size_t lead;       /* how many to mark ahead: the short commands of the last period */
    size_t short_ends; /* those of this period so far */
    uint64_t period_end;
    Timer next_start, marks_expiry;
    List unsettled, dirty, saving;
    bool removed;
    char text[];
};

JobQueue *queue_find(Registry *registry, const char *name);

/* Makes it if need be. NULL if memory runs out. */
JobQueue *queue_get(Registry *registry, const char *name);

/* Fails if getting it would make one queue too many. */
int queue_check_room(Registry *registry, const char *name, Fault *fault);
int queue_load(Registry *registry, ProtobufCBinaryData name, ProtobufCBinaryData settings);

/* It must be empty. It is freed once that is on disk. */
void queue_remove(JobQueue *queue);

bool queue_is_empty(const JobQueue *queue);

/* Its jobs, messages included, in a state before STATE_OK. */
uint64_t queue_count(const JobQueue *queue, Pb__State state);
uint32_t queue_limit(const JobQueue *queue);

/* Whether it has or had messages, or has workers, and no command is there or on its way. */
bool queue_has_only_messages(const JobQueue *queue);

/* When its rate lets the next command start. */
uint64_t queue_next_start_at(const JobQueue *queue);

/* Whether another of its commands is about to start. */
static inline bool queue_is_busy(const JobQueue *queue) {
    return queue->lead > 0 && queue->marked.count > 0;
}

/* ---- dispatch.c ---- */

void queue_init_dispatch(JobQueue *queue);

/* The entry becomes QUEUED. */
void queue_enter(Entry *entry);

/* The entry becomes RUNNING, in the slot that it has or else in the lowest that is free. */
void queue_occupy(Entry *entry);

/* Takes the entry out of the line or its slot, and clears its mark. */
void queue_leave(Entry *entry);

/* The entry's end is on disk. */
void queue_release(Entry *entry);

/* Whether its rate lets a job start now. If not, it is dispatched again when it does. */
bool queue_rate_allows(JobQueue *queue);
void queue_count_start(JobQueue *queue);

void queue_unsettle(JobQueue *queue);
void queue_dispatch(JobQueue *queue);
void queue_unmark(JobQueue *queue);

/* Tells it how long its latest command took. */
void queue_pace(JobQueue *queue, uint64_t ran);
