/*
 * A stored job in memory, and its life.
 *
 *   WAITING  for jobs, a trigger or a time -> QUEUED; or SKIPPED if such a job did not end ok
 *   QUEUED   for its queue                 -> RUNNING
 *   RUNNING                                -> WAITING, for another attempt; or it ends
 *   ended                                  -> WAITING, if it is retried by hand
 *
 * Any live job can be cancelled. A running one ends only when its processes have.
 */
#pragma once

#include "common/fd_list.h"
#include "common/heap.h"
#include "loop/wheel.h"
#include "registry/template.h"
#include "store/store.h"
#include "stored.pb-c.h"

typedef struct Entry Entry;
typedef struct JobQueue JobQueue;

typedef struct Edge {
    List in_parent;
    Entry *parent, *child;
    struct Message *message; /* the one that is meant, if the parent is a bundle */
    bool must_succeed;
    bool unmet; /* the parent has not ended */
} Edge;

/* What sets one sort of stored job apart. */
typedef struct EntryType {
    const char *name;
    void (*ready)(Entry *entry); /* nothing is in its way */
    void (*stop)(Entry *entry);  /* it is cancelled while it runs */

    /* If set: it has just become live, or has just ended. It has its queue. */
    void (*activated)(Entry *entry);
    void (*ended)(Entry *entry);

    /* If set: adds its further rows to a transaction, and hears that the transaction is on disk. */
    void (*write)(Entry *entry, StoreRequest *request);
    void (*written)(Entry *entry);
} EntryType;

/* NULL for a description of something that cannot be stored. */
const EntryType *entry_type_of(const Pb__Job *spec, bool is_run);

struct Entry {
    uint64_t id, first_id; /* they differ only for a bundle of messages */
    Registry *registry;
    Template *template;
    char *name;          /* if placeholders made it; else it is the template's */
    unsigned references; /* it holds itself while it is live */
    unsigned children;   /* live ones that depend on it */
    Pb__Progress progress;

    Edge *edges;
    size_t edge_count, unmet_edges;
    List dependents;
    List waiters;   /* tasks that run once its end is on disk */
    List followers; /* and those that run the next time that any change is */
    List unsettled;
    Timer timer;

    JobQueue *queue; /* from its activation until its end is on disk */
    HeapNode in_heap;
    List in_running, in_marks;
    uint64_t marked_at;
    uint32_t slot, pid;
    uint32_t announced_slot; /* what observers were last told of `slot` */
    const FdList *streams;   /* the caller's descriptors, while that is attached */
    uint32_t stream_mask;
    struct Job *audience; /* the attached job that hears of runs that cannot start */

    struct StoredPlan *plan; /* while it runs */
    struct Bundle *bundle;
    struct Trigger *trigger; /* while it listens */
    Entry *schedule;         /* of a live run, unless that has ended */
    List runs;               /* a schedule's live ones, oldest first; and a run's place there */
    size_t run_count;
    unsigned echoes; /* runs in a row that fired their own watch */
    bool blocked;    /* for deadlock.c */

    List dirty, saving;
    uint64_t counted_size; /* its share of Expiry.size */
    uint64_t counted_ends; /* and of Registry.ends */
    bool stored, removed;
    bool changed;     /* it has another template than its row names */
    bool mark_stored; /* so it may start */
    bool confirmed;   /* the keeper knows of its running attempt */
    bool owes_forget; /* the keeper still has its last result */

    ProtobufCBinaryData input;
    uint8_t input_bytes[];
};

static inline bool state_has_ended(Pb__State state) {
    return state >= PB__STATE__STATE_OK;
}

static inline bool entry_has_ended(const Entry *entry) {
    return state_has_ended(entry->progress.state);
}

static inline const Pb__Job *entry_spec(const Entry *entry) {
    return entry->template->spec;
}

static inline const EntryType *entry_type(const Entry *entry) {
    return entry_type_of(entry_spec(entry), entry->progress.schedule != 0);
}

/* A run shares its schedule's description, but not its name or its dependencies. */
static inline const char *entry_name(const Entry *entry) {
    if (entry->name)
        return entry->name;
    return entry->progress.schedule ? "" : spec_name(entry_spec(entry));
}

/* The name by which a person knows it, which for a run is that of its schedule. */
static inline const char *entry_title(const Entry *entry) {
    return entry->name ? entry->name : spec_name(entry_spec(entry));
}

static inline Input entry_input(const Entry *entry) {
    return spec_input(entry_spec(entry), entry->input, entry->id - entry->template->id);
}

static inline size_t entry_parent_count(const Entry *entry) {
    return entry->progress.schedule ? 0 : spec_parent_count(entry_spec(entry));
}

/* Whether it has ended, and that is on disk. */
static inline bool entry_is_final(const Entry *entry) {
    return entry_has_ended(entry) && !list_linked(&entry->dirty) && !list_linked(&entry->saving);
}

/* ---- entry_table.c: in memory ---- */

/* Both give an entry that the caller holds. entry_load() gives the one in memory, if there is. */
Entry *entry_new(Template *template, uint64_t id, ProtobufCBinaryData input);
int entry_load(Registry *registry, const Value *columns, Entry **ret);

static inline Entry *entry_hold(Entry *entry) {
    entry->references++;
    return entry;
}

void entry_drop(Entry *entry);

Entry *entry_by_id(Registry *registry, uint64_t id);
Entry *entry_by_name(Registry *registry, const char *name);
int entry_claim_name(Entry *entry);
void entry_release_name(Entry *entry);

/* Replaces a field of bytes in its Progress with a copy. */
int entry_keep(ProtobufCBinaryData *field, ProtobufCBinaryData bytes);

/* Replaces Progress.reason. NULL clears it. */
void entry_explain(Entry *entry, const char *reason);

/* ---- entry.c: its life ---- */

/* Makes live an entry whose state is WAITING. Those of its parents that exist must be in memory. */
int entry_activate(Entry *entry);

/* After a restart, once all live entries are active: ends those that cannot go on. */
void entry_resume(Entry *entry);

/* Moves a waiting entry on, if nothing is in its way: soon, or now. */
void entry_unsettle(Entry *entry);
void entry_advance(Entry *entry);
void entry_set_state(Entry *entry, Pb__State state);

/* Puts it back to WAITING, from where it moves on when it can. */
void entry_wait(Entry *entry);
void entry_end(Entry *entry, Pb__State state);

/* For those that depend on the entry, or on that message of it: it has ended, or runs again. */
void entry_tell_dependents(Entry *parent, const struct Message *message);

/* From then on its dependencies stay met. A schedule begins when its trigger listens. */
bool entry_has_begun(const Entry *entry);

/* The job that an edge waits for. */
uint64_t edge_id(const Edge *edge);

/* The wait after that many failures. `first` is NULL if the job does not say. */
uint64_t backoff_delay(const uint64_t *first, uint32_t failures);

/* How many jobs it stands for that are not `ok`. */
uint32_t entry_unsuccessful(const Entry *entry);

/* Gives a live entry another template. Its new parents must be in memory. 0 or -ENOMEM. */
int entry_change(Entry *entry, Template *template);

void entry_cancel(Entry *entry);
int entry_retry(Entry *entry);

/* Cancels it if need be, and deletes it from the store with its logs. */
void entry_remove(Entry *entry);

/* For commit.c: what it was last given of the entry is on disk, or could not be put there. */
void entry_saved(Entry *entry);
void entry_not_saved(Entry *entry, const Fault *fault);
