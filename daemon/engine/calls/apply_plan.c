/* What an Apply is to do about each job, and the causes for refusing it. */
#include "engine/calls/add.h"
#include "engine/calls/apply.h"
#include "engine/calls/likeness.h"
#include "engine/calls/queue_change.h"
#include "engine/commands/assignment.h"
#include "engine/commands/slurm.h"
#include "engine/jobs/load.h"
#include "engine/jobs/parents.h"
#include "engine/queue.h"
#include "proto/reference.h"

#define NAMELESS_PREFIX "job-"

static size_t parent_count(const Entry *entry) {
    return entry->exec->n_after + entry->exec->n_after_any;
}

static const char *parent_name(const Entry *entry, size_t index) {
    const Pb__Exec *exec = entry->exec;
    return index < exec->n_after ? exec->after[index] : exec->after_any[index - exec->n_after];
}

static bool is_live(const StoredJob *job) {
    return job && !stored_has_ended(job) && !job->cancelling;
}

static bool is_from_file(const Applying *applying, const StoredJob *job) {
    return !job->schedule && bytes_equal(job->spec->exec->jobs_file, applying->apply->jobs_file);
}

static void take_in_hand(Applying *applying, const Entry *entry) {
    applying->step = (uint32_t)(entry - applying->entries) + 1;
}

/* ---- Finding the jobs ---- */

static uint64_t nameless_id(const char *name) {
    size_t length = strlen(NAMELESS_PREFIX);
    return strncmp(name, NAMELESS_PREFIX, length) == 0 ? reference_id(name + length) : 0;
}

int applying_find(const Applying *applying, const char *reference, StoredJob **ret, Fault *fault) {
    StoredJob *nameless = stored_find_live(applying->engine, nameless_id(reference));
    uint64_t id;

    if (nameless && !*nameless->name && !stored_find_live_named(applying->engine, reference)) {
        *ret = stored_hold(nameless);
        return 0;
    }
    int r = stored_require(applying->engine, reference, ret, &id, fault);
    return r == -ENOENT ? 0 : r;
}

static int read_entries(Applying *applying, Fault *fault) {
    ProtobufCBinaryData frames = applying->apply->jobs, frame;
    size_t count = 0;

    while (frames_split(&frames, &frame))
        count++;
    applying->entries = arena_alloc(&applying->arena, (count + 1) * sizeof(Entry));
    applying->ordered = arena_alloc(&applying->arena, (count + 1) * sizeof(Entry *));
    for (frames = applying->apply->jobs; applying->count < count;) {
        Pb__Job *spec;
        if (applying->arena.failed ||
            frames_next(&frames, &pb__job__descriptor, &applying->arena, &spec) < 0)
            return out_of_memory(fault, "read the jobs");
        Entry *entry = &applying->entries[applying->count++];
        *entry = (Entry){.name = spec->exec->name, .exec = spec->exec};
        entry->exec->jobs_file = applying->apply->jobs_file;
        entry->exec->clean_env = true;
        entry->trigger_cause = applying->trigger_causes[applying->count - 1];

        take_in_hand(applying, entry);
        if (map_find_name(&applying->names, entry->name))
            return fault_set(fault, EINVAL, "an earlier job has the same name");
        if (map_add(&applying->names, entry) < 0)
            return out_of_memory(fault, "read the jobs");
        int r = applying_find(applying, entry->name, &entry->job, fault);
        if (r < 0)
            return r;
    }
    return 0;
}

typedef struct Removal {
    Applying *applying;
    bool failed;
} Removal;

static bool is_left_out(const Applying *applying, const StoredJob *job) {
    return is_live(job) && is_from_file(applying, job) && !job->spec->exec->hook_of &&
           !map_find_name(&applying->names, job->name);
}

static void note_if_left_out(void *item, void *context) {
    Removal *removal = context;

    if (is_left_out(removal->applying, item) &&
        buffer_append(&removal->applying->removed, &item, sizeof(item)) < 0)
        removal->failed = true;
}

/* ---- Their order ---- */

typedef struct Linking {
    Applying *applying;
    Entry *child;
} Linking;

static int link_entries(Entry *parent, Entry *child, Fault *fault) {
    child->unordered_parents++;
    if (buffer_append(&parent->children, &child, sizeof(child)) < 0)
        return out_of_memory(fault, "order the jobs");
    return 0;
}

/* One of the file's jobs that has ended is never changed in place, so it closes no circle. */
static int link_if_in_file(const StoredJob *ancestor, void *context, Fault *fault) {
    const Linking *linking = context;
    Entry *parent = map_find_name(&linking->applying->names, ancestor->name);

    if (!parent || parent->job != ancestor)
        return WALK_ON;
    if (!stored_has_ended(ancestor) && link_entries(parent, linking->child, fault) < 0)
        return -fault->number;
    return WALK_NO_FURTHER;
}

static int link_parent(Applying *applying, Entry *entry, const char *name, Fault *fault) {
    Entry *parent = map_find_name(&applying->names, name);
    AUTO_DROP StoredJob *other = NULL;
    int r;

    if (parent)
        return link_entries(parent, entry, fault);
    r = applying_find(applying, name, &other, fault);
    if (r < 0 || !other)
        return r;
    if (is_left_out(applying, other))
        return fault_set(fault, EINVAL,
                         "it comes after \"%s\", which the file no longer has; take that out too",
                         name);
    return ancestors_walk(applying->engine, other->id, link_if_in_file, &(Linking){applying, entry},
                          fault);
}

static const Entry *unordered_parent(const Applying *applying, const Entry *entry) {
    for (size_t i = 0; i < parent_count(entry); i++) {
        const Entry *parent = map_find_name(&applying->names, parent_name(entry, i));
        if (parent && parent->unordered_parents > 0)
            return parent;
    }
    return entry; /* the circle leads through a job from elsewhere */
}

static int refuse_circle(Applying *applying, Fault *fault) {
    const Entry *entry = applying->entries;

    while (entry->unordered_parents == 0)
        entry++;
    for (size_t i = 0; i < applying->count; i++) /* from one that only waits for the circle */
        entry = unordered_parent(applying, entry);
    take_in_hand(applying, entry);
    if (unordered_parent(applying, entry) == entry)
        return fault_set(fault, ELOOP, "`after` makes a circle: \"%s\" would wait for itself",
                         entry->name);
    return fault_set(fault, ELOOP,
                     "`after` makes a circle: \"%s\" waits for \"%s\", which leads back to it",
                     entry->name, unordered_parent(applying, entry)->name);
}

static int order_entries(Applying *applying, Fault *fault) {
    size_t ordered = 0;

    for (Entry *entry = applying->entries; entry < applying->entries + applying->count; entry++) {
        take_in_hand(applying, entry);
        for (size_t i = 0; i < parent_count(entry); i++)
            if (link_parent(applying, entry, parent_name(entry, i), fault) < 0)
                return -fault->number;
        if (entry->unordered_parents == 0)
            applying->ordered[ordered++] = entry;
    }
    for (size_t i = 0; i < ordered; i++) {
        const Buffer *list = &applying->ordered[i]->children;
        Entry **children = buffer_data(list);
        for (size_t j = 0; j < buffer_size(list) / sizeof(*children); j++)
            if (--children[j]->unordered_parents == 0)
                applying->ordered[ordered++] = children[j];
    }
    return ordered < applying->count ? refuse_circle(applying, fault) : 0;
}

/* ---- Comparing ---- */

static bool is_called(const StoredJob *job, uint64_t id, const char *reference) {
    return reference_id(reference) == id || strcmp(job->name, reference) == 0 ||
           (!*job->name && nameless_id(reference) == id);
}

/* A parent that has ended need not be named, and one that is gone stands for any name. */
static int has_same_parents(const StoredJob *job, char **ids, size_t id_count, char **names,
                            size_t name_count, Fault *fault) {
    size_t matched = 0;

    for (size_t i = 0; i < id_count; i++) {
        AUTO_DROP StoredJob *parent = NULL;
        uint64_t id = reference_id(ids[i]);
        if (stored_get(stored_engine(job), id, &parent, fault) < 0)
            return -fault->number;
        bool is_named = !parent;
        for (size_t j = 0; !is_named && j < name_count; j++)
            is_named = is_called(parent, id, names[j]);
        if (is_named)
            matched++;
        else if (!stored_has_ended(parent) || job->state == PB__STATE__STATE_SKIPPED)
            return 0;
    }
    return matched >= name_count;
}

static int compare(const Applying *applying, Entry *entry, Fault *fault) {
    const Pb__Exec *stored = entry->job->spec->exec, *wanted = entry->exec;

    int r = job_is_like(entry->job, (Description){wanted, applying->caller}, fault);
    if (r > 0)
        r = has_same_parents(entry->job, stored->after, stored->n_after, wanted->after,
                             wanted->n_after, fault);
    if (r > 0)
        r = has_same_parents(entry->job, stored->after_any, stored->n_after_any, wanted->after_any,
                             wanted->n_after_any, fault);
    entry->differs = r == 0;
    return MIN(r, 0);
}

static bool has_new_parent(const Applying *applying, const Entry *entry) {
    for (size_t i = 0; i < parent_count(entry); i++) {
        const Entry *parent = map_find_name(&applying->names, parent_name(entry, i));
        if (parent && parent->outlook == ENTRY_IS_NEW)
            return true;
    }
    return false;
}

/* For an unchanged job that has ended, or is about to. */
static bool comes_back(const Applying *applying, const Entry *entry) {
    const StoredJob *job = entry->job;

    if (entry->exec->repeats || entry->exec->restart)
        return job->state != PB__STATE__STATE_OK;
    if (job->attempts > 0 || job->state == PB__STATE__STATE_RUNNING || entry->trigger_cause)
        return false;
    if (job->state == PB__STATE__STATE_SKIPPED)
        return has_new_parent(applying, entry);
    return job->state == PB__STATE__STATE_CANCELLED || job->cancelling;
}

static int refuse_name(const StoredJob *holder, Fault *fault) {
    ProtobufCBinaryData file = holder->spec->exec->jobs_file;

    return fault_set(fault, EEXIST,
                     "the name belongs to job %" PRIu64
                     ", which differs and comes from %s%.*s; cancel that job, or rename this one",
                     holder->id, file.len > 0 ? "" : "no jobs file", BYTES_ARGS(file));
}

static int decide(const Applying *applying, Entry *entry, Fault *fault) {
    const StoredJob *job = entry->job;

    entry->outlook = ENTRY_IS_NEW;
    if (!job || (!is_live(job) && !is_from_file(applying, job)))
        return 0;
    if (compare(applying, entry, fault) < 0)
        return -fault->number;
    if (!is_from_file(applying, job)) {
        entry->outlook = ENTRY_STAYS;
        return entry->differs ? refuse_name(job, fault) : 0;
    }

    if (!is_live(job)) {
        if (!entry->differs && !comes_back(applying, entry))
            entry->outlook = ENTRY_STAYS;
    } else if (!entry->differs) {
        entry->outlook = has_new_parent(applying, entry) ? ENTRY_FOLLOWS : ENTRY_STAYS;
    } else if (job->spec->exec->repeats == entry->exec->repeats) {
        entry->outlook = ENTRY_CHANGES;
    }
    return 0;
}

static bool has_ended_badly(const StoredJob *job, uint64_t id) {
    return state_has_ended(member_state(job, id)) && member_state(job, id) != PB__STATE__STATE_OK;
}

static bool depends_on_parents(const Entry *entry) {
    if (entry->outlook == ENTRY_IS_NEW)
        return true;
    if (entry->outlook == ENTRY_STAYS)
        return entry->job->state == PB__STATE__STATE_SKIPPED;
    bool restarts = entry->differs && (entry->exec->restart || entry->job->spec->exec->restart);
    return restarts || !stored_has_begun(entry->job);
}

/* Of a chain of skipped jobs it finds the first cause, since a retry of that brings back all. */
static int foresee_skip(const Applying *applying, Entry *entry, Fault *fault) {
    if (!depends_on_parents(entry))
        return 0;
    for (size_t i = 0; !entry->skipped_for && i < entry->exec->n_after; i++) {
        const char *name = entry->exec->after[i];
        const Entry *in_file = map_find_name(&applying->names, name);
        AUTO_DROP StoredJob *parent = NULL;

        if (in_file && (in_file->skipped_for || in_file->outlook != ENTRY_STAYS)) {
            entry->skipped_for = in_file->skipped_for;
            continue;
        }
        if (applying_find(applying, name, &parent, fault) < 0)
            return -fault->number;
        if (parent && has_ended_badly(parent, reference_id(name) ? reference_id(name) : parent->id))
            entry->skipped_for = name;
    }
    return 0;
}

/* ---- Checking what is to change ---- */

static int check_parent(const Applying *applying, const Entry *entry, size_t index, Fault *fault) {
    const char *name = parent_name(entry, index);
    const Entry *in_file = map_find_name(&applying->names, name);
    AUTO_DROP StoredJob *other = NULL;

    if (!in_file && applying_find(applying, name, &other, fault) < 0)
        return -fault->number;
    if (!in_file && !other)
        return fault_set(
            fault, ENOENT,
            "it comes after \"%s\", but neither the file nor the daemon has such a job", name);
    if (index >= entry->exec->n_after)
        return 0;
    const Pb__Exec *parent = in_file ? in_file->exec : other->spec->exec;
    if (parent->repeats && in_file)
        return fault_set(fault, EINVAL,
                         "it comes after the schedule \"%s\", which never ends ok; "
                         "use `on-success` there",
                         name);
    return check_can_succeed(parent, name, fault);
}

uint32_t applied_limit(const Pb__QueueChange *change) {
    if (change->limit > 0)
        return change->limit;
    if (change_assigns(change))
        return assign_count(change->assign);
    if (strcmp(change->name, DEFAULT_QUEUE) == 0)
        return 0;
    return change->slurm ? SLURM_QUEUE_LIMIT : 1;
}

static uint32_t slots_after(const Pb__QueueChange *change) {
    return applied_limit(change) ? applied_limit(change) : processors_available();
}

/* The file may give the queue its limit. */
static int check_slots(const Applying *applying, const Pb__Exec *exec, Fault *fault) {
    const char *name = exec_queue_name(exec);
    uint32_t limit = queue_limit_of(applying->engine, name);

    for (size_t i = 0; exec->slots > 1 && i < applying->apply->n_queues; i++)
        if (strcmp(applying->apply->queues[i]->name, name) == 0)
            limit = slots_after(applying->apply->queues[i]);
    return queue_check_slots(name, limit, exec->slots, fault);
}

/* A job from elsewhere that no longer fitted would hold up its queue for ever. */
static int check_queues(const Applying *applying, Fault *fault) {
    const Pb__Apply *apply = applying->apply;

    for (size_t i = 0; i < apply->n_queues; i++) {
        const JobQueue *queue = queue_find(applying->engine, apply->queues[i]->name);
        if (queue &&
            queue_check_jobs_fit(queue, slots_after(apply->queues[i]), apply->jobs_file, fault) < 0)
            return -fault->number;
    }
    return 0;
}

static int check_entry(const Applying *applying, const Entry *entry, Fault *fault) {
    if (check_slots(applying, entry->exec, fault) < 0)
        return -fault->number;
    if (entry->outlook == ENTRY_STAYS)
        return 0;
    for (size_t i = 0; i < parent_count(entry); i++)
        if (check_parent(applying, entry, i, fault) < 0)
            return -fault->number;
    if (entry->outlook != ENTRY_IS_NEW &&
        bytes_equal(entry->job->spec->exec->trigger, entry->exec->trigger))
        return 0;
    return entry->trigger_cause ? fault_set(fault, EINVAL, "%s", entry->trigger_cause) : 0;
}

static int note_queue(Engine *engine, Map *fresh, char *const *name) {
    if (!**name || queue_find(engine, *name) || map_find_name(fresh, *name))
        return 0;
    return map_add(fresh, (void *)name);
}

static int check_room(const Applying *applying, Fault *fault) {
    Engine *engine = applying->engine;
    size_t jobs = engine->live_jobs;
    Map fresh = MAP_BY_NAME;
    int r = 0;

    for (size_t i = 0; r == 0 && i < applying->count; i++) {
        jobs += applying->entries[i].outlook == ENTRY_IS_NEW;
        r = note_queue(engine, &fresh, &applying->entries[i].exec->queue);
    }
    for (size_t i = 0; r == 0 && i < applying->apply->n_queues; i++)
        r = note_queue(engine, &fresh, &applying->apply->queues[i]->name);
    size_t new_queues = fresh.count;
    map_clear(&fresh, NULL);

    if (r < 0)
        return out_of_memory(fault, "count the queues");
    /* The queue of the jobs that need none may yet have to be made. */
    if (new_queues > 0 && engine->queues_by_name.count + new_queues >= LIMIT_QUEUES)
        return fault_set(fault, EDQUOT, "the limit of %u queues would be passed", LIMIT_QUEUES);
    if (jobs > engine->live_jobs && jobs > LIMIT_LIVE_JOBS)
        return fault_set(fault, EDQUOT,
                         "the limit of %u stored jobs that have not ended would be passed",
                         LIMIT_LIVE_JOBS);
    return 0;
}

int applying_plan(Applying *applying, Fault *fault) {
    Removal removal = {applying, false};

    applying->names = MAP_BY_NAME;
    if (read_entries(applying, fault) < 0 || order_entries(applying, fault) < 0)
        return -fault->number;
    for (size_t i = 0; i < applying->count; i++) {
        Entry *entry = applying->ordered[i];
        take_in_hand(applying, entry);
        if (decide(applying, entry, fault) < 0 || check_entry(applying, entry, fault) < 0 ||
            foresee_skip(applying, entry, fault) < 0)
            return -fault->number;
    }
    applying->step = 0;
    if (check_queues(applying, fault) < 0)
        return -fault->number;
    map_each(&applying->engine->jobs, note_if_left_out, &removal);
    return removal.failed ? out_of_memory(fault, "find the jobs") : check_room(applying, fault);
}

void applying_free(Applying *applying) {
    for (size_t i = 0; i < applying->count; i++) {
        stored_drop(applying->entries[i].job);
        buffer_free(&applying->entries[i].children);
    }
    map_clear(&applying->names, NULL);
    buffer_free(&applying->removed);
    arena_free(&applying->arena);
}
