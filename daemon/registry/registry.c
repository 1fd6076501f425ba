#include "registry/registry.h"

#include "keeper/keeper.h"
#include "registry/stored_plan.h"

bool registry_advance(Registry *registry) {
    while (!list_empty(&registry->unsettled_entries)) {
        if (!registry_may_work(registry))
            return false;
        entry_advance(LIST_POP(&registry->unsettled_entries, Entry, unsettled));
    }
    return true;
}

bool registry_settle(Registry *registry) {
    if (!registry_advance(registry))
        return false;
    while (!list_empty(&registry->unsettled_queues)) {
        if (!registry_may_work(registry))
            return false;
        queue_dispatch(LIST_POP(&registry->unsettled_queues, JobQueue, unsettled));
    }
    return true;
}

/* Nothing may start, be skipped or be stored on account of half an operation or callback. */
static void on_turn(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, turn);

    if (registry->commits.round.half_applied || registry_settle(registry))
        commits_proceed(registry);
    registry->slice = (TimeSlice){0};
    loop_defer(registry->loop, registry->options.on_change);
}

uint64_t registry_count(const Registry *registry, Pb__State state) {
    uint64_t count = 0;
    LIST_EACH(JobQueue, queue, &registry->queues, link)
        count += queue->counts[state];
    return count;
}

Pb__Stopping registry_stopping(const Registry *registry) {
    Pb__Stopping stopping = PB__STOPPING__INIT;
    uint64_t plans = 0;

    for (const List *link = registry->plans.next; link != &registry->plans; link = link->next)
        plans++;
    stopping.running = registry_count(registry, PB__STATE__STATE_RUNNING) - plans;
    stopping.waiting = plans;
    LIST_EACH(JobQueue, queue, &registry->queues, link) {
        stopping.queued += queue_count(queue, PB__STATE__STATE_QUEUED);
        stopping.waiting += queue_count(queue, PB__STATE__STATE_WAITING);
    }
    return stopping;
}

/* ---- Loading ---- */

typedef struct Loading {
    Registry *registry;
    List entries; /* each is held until all have been activated */
} Loading;

static int load_totals(void *context, const Value *columns, size_t count) {
    Registry *registry = context;
    registry->last_id = columns[0].integer;
    registry->least_template_id = columns[1].integer;
    registry->expiry.oldest_at = columns[2].integer;
    registry->last_end_order = columns[3].integer;
    registry->expiry.size = columns[4].integer;
    registry->expiry.large_size = columns[5].integer;
    return 0;
}

static int load_queue(void *registry, const Value *columns, size_t count) {
    return queue_load(registry, value_as_blob(columns[0]), value_as_blob(columns[1]));
}

static int load_entry(void *context, const Value *columns, size_t count) {
    Loading *loading = context;
    Entry *entry;

    int r = entry_load(loading->registry, columns, &entry);
    if (r == 0)
        list_append(&loading->entries, &entry->saving);
    return r;
}

static int load_parents(Loading *loading, const Entry *entry, Fault *fault) {
    Registry *registry = loading->registry;
    int r = 0;

    for (size_t i = 0; i < entry_parent_count(entry) && r == 0; i++) {
        Value id = value_of_integer(reference_id(spec_parent(entry->template->spec, i)));
        if (!entry_by_id(registry, id.integer))
            r = store_read(&registry->store, SQL_JOB_BY_ID, &id, load_entry, loading, fault);
    }
    return r;
}

static int load_entries(Registry *registry, Fault *fault) {
    Loading loading = {.registry = registry, .entries = LIST_INIT(loading.entries)};

    int r = store_read(&registry->store, SQL_LIVE_JOBS, NULL, load_entry, &loading, fault);
    LIST_EACH(Entry, entry, &loading.entries, saving) {
        if (r < 0 || entry_has_ended(entry))
            continue;
        r = load_parents(&loading, entry, fault);
        if (r == 0 && entry_activate(entry) < 0)
            r = fault_system(fault, ENOMEM, "cannot load the stored jobs");
    }
    for (Entry *entry; (entry = LIST_POP(&loading.entries, Entry, saving));) {
        if (r == 0)
            entry_resume(entry);
        entry_drop(entry);
    }
    return r;
}

int registry_open(Registry *registry, Runtime *runtime, RegistryOptions options, Fault *fault) {
    *registry = (Registry){
        .runtime = runtime,
        .loop = &runtime->loop,
        .options = options,
        .names = MAP_BY_NAME,
        .queues_by_name = MAP_BY_NAME,
        .slice.ends = NEVER, /* so that no client sees loaded jobs before they have their states */
        .queues = LIST_INIT(registry->queues),
        .plans = LIST_INIT(registry->plans),
        .unsettled_entries = LIST_INIT(registry->unsettled_entries),
        .unsettled_queues = LIST_INIT(registry->unsettled_queues),
    };
    task_init(&registry->turn, on_turn);
    commits_init(&registry->commits);
    runner_init(&registry->runner);
    expiry_init(&registry->expiry, options.retention);
    late_output_init(&registry->late_output);
    deadlocks_init(&registry->deadlocks);

    Value large = value_of_integer(EXPIRY_LARGE);
    Store *store = &registry->store;
    int r = store_open(store, registry->loop, options.state_folder, fault)
                ?: store_read(store, SQL_TOTALS, &large, load_totals, registry, fault)
                ?: store_read(store, SQL_ENDS, NULL, ends_load, registry, fault)
                ?: store_read(store, SQL_QUEUES, NULL, load_queue, registry, fault)
                ?: load_entries(registry, fault);
    if (r == 0)
        r = keeper_highest_job(&registry->last_id, fault);
    if (r == 0 && !queue_get(registry, DEFAULT_QUEUE))
        r = fault_system(fault, ENOMEM, "cannot make the default queue");

    registry->closing = r < 0;
    if (r == 0) {
        expiry_schedule(registry);
        late_output_count(registry);
        registry_wake(registry);
    }
    return r;
}

void registry_close(Registry *registry) {
    /* After a failed start nothing may be written. */
    if (!registry->closing) {
        registry->closing = true;
        while (registry->commits.round.half_applied)
            commits_proceed(registry);
        LIST_EACH(JobQueue, queue, &registry->queues, link)
            queue_unmark(queue);
        stored_plans_rest(registry);
        commits_finish(registry);
    }
    runner_close(registry);
    store_close(&registry->store);
    buffer_free(&registry->expiry.crowded);
}
