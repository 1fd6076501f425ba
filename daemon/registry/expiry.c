#include "registry/messages/message.h"
#include "registry/registry.h"

#define ROW_SIZE 256 /* a job's row and its places in the indexes, roughly */
#define SHORTEST_PAUSE NS_PER_S
#define RUNS_PER_PASS 100

/* Waiting a little longer than needed lets one pass take many jobs. */
static uint64_t slack(const Expiry *expiry) {
    return MAX(expiry->retention.age / 100, SHORTEST_PAUSE);
}

uint64_t expiry_size_of(const Entry *entry) {
    const Template *template = entry->template;

    if (!entry_has_ended(entry) || entry->removed)
        return 0;
    if (entry->bundle) {
        uint64_t size = bundle_expiring_size(entry->bundle);
        return size ? ROW_SIZE + size : 0;
    }
    uint64_t size = ROW_SIZE + entry->input.len + entry->progress.log_size;
    if (template->id == entry->id)
        size += template->packed.len + template->body.len + template->origin->packed.len;
    return size;
}

void expiry_recount(Entry *entry) {
    Expiry *expiry = &entry->registry->expiry;

    expiry->size -= entry->counted_size;
    expiry->size += entry->counted_size = expiry_size_of(entry);
    if (entry->counted_size > 0 && !expiry->oldest_at)
        expiry->oldest_at = entry->progress.ended_at;
}

static void start_pass_within(Registry *registry, uint64_t delay) {
    Timer *timer = &registry->expiry.timer;
    uint64_t deadline = clock_now() + delay;

    if (!task_queued(&timer->task) || deadline + SHORTEST_PAUSE < timer->deadline)
        loop_start_timer(registry->loop, timer, deadline);
}

void expiry_schedule(Registry *registry) {
    Expiry *expiry = &registry->expiry;
    uint64_t now = clock_read(CLOCK_REALTIME), due = expiry->oldest_at + expiry->retention.age;

    if (expiry->size > expiry->retention.size || buffer_size(&expiry->crowded) > 0)
        start_pass_within(registry, SHORTEST_PAUSE);
    else if (expiry->oldest_at)
        start_pass_within(registry, due + slack(expiry) > now ? due + slack(expiry) - now : 0);
}

void expiry_count_run(const Entry *schedule) {
    uint64_t runs = schedule->progress.runs;

    if (runs > LIMIT_ENDED_RUNS && runs % RUNS_PER_PASS == 0)
        buffer_append(&schedule->registry->expiry.crowded, &schedule->id, sizeof(schedule->id));
}

/* ---- A pass ---- */

static bool is_due(const Expiry *expiry, const Row *row) {
    return expiry->size > expiry->retention.size ||
           row->columns[1].integer + expiry->retention.age <= clock_read(CLOCK_REALTIME);
}

static void look_up_page(Operation *operation, Registry *registry) {
    for (const Row *row = registry->expiry.page->rows; row; row = row->next)
        commits_look_up(registry, reference_of(row->columns[0].integer).text);
}

static void read_page(Registry *registry);

static void read_next_part(Registry *registry) {
    Expiry *expiry = &registry->expiry;

    expiry->cursor = expiry->schedule = 0;
    if (buffer_size(&expiry->crowded) > 0) {
        memcpy(&expiry->schedule, buffer_data(&expiry->crowded), sizeof(expiry->schedule));
        buffer_consume(&expiry->crowded, sizeof(expiry->schedule));
    }
    read_page(registry);
}

/* By more than the lookup: say, by a live job after it. */
static bool is_in_use(const Entry *entry) {
    return entry->references > 1;
}

static int remove_runs(Operation *operation, Registry *registry, Fault *fault) {
    Expiry *expiry = &registry->expiry;

    for (const Row *row = expiry->page->rows; row; row = row->next) {
        expiry->cursor = row->columns[0].integer;
        Entry *run = entry_by_id(registry, expiry->cursor);
        if (run && !run->removed && !is_in_use(run)) {
            entry_remove(run);
            expiry_recount(run);
        }
    }
    if (!registry->closing)
        (expiry->page->rows ? read_page : read_next_part)(registry);
    return 0;
}

static int remove_page(Operation *operation, Registry *registry, Fault *fault) {
    Expiry *expiry = &registry->expiry;
    const Row *row = expiry->page->rows;
    bool more = row != NULL;

    for (; row && is_due(expiry, row); row = row->next) {
        Entry *entry = entry_by_id(registry, row->columns[0].integer);
        expiry->cursor = row->columns[1].integer;
        if (!entry || entry->removed || entry->progress.ended_at != expiry->cursor)
            continue;
        if (is_in_use(entry)) {
            expiry->spared = true;
            continue;
        }
        if (entry->bundle)
            bundle_expire(entry->bundle);
        else
            entry_remove(entry);
        expiry_recount(entry);
    }

    if (row)
        expiry->oldest_at = row->columns[1].integer;
    else if (!more)
        expiry->oldest_at = registry->last_ended_at > expiry->cursor && expiry->size > 0
                                ? registry->last_ended_at
                                : 0;
    if (more && !row && !registry->closing) {
        read_page(registry);
        return 0;
    }
    timer_stop(&expiry->timer);
    if (expiry->spared)
        start_pass_within(registry, slack(expiry));
    else
        expiry_schedule(registry);
    return 0;
}

static void on_page(Task *task) {
    static const OperationType removal = {.look_up = look_up_page, .apply = remove_page};
    static const OperationType thinning = {.look_up = look_up_page, .apply = remove_runs};
    Registry *registry = CONTAINER_OF(task, Registry, expiry.request.work.done);
    Expiry *expiry = &registry->expiry;

    expiry->reading = false;
    if (expiry->request.fault.number)
        start_pass_within(registry, slack(expiry));
    else
        operation_submit(registry, &expiry->removal, expiry->schedule ? &thinning : &removal, NULL);
}

static void read_page(Registry *registry) {
    Expiry *expiry = &registry->expiry;

    store_reset(&expiry->request);
    expiry->reading = true;
    Value cursor = value_of_integer(expiry->cursor);
    if (expiry->schedule)
        expiry->page =
            STORE_ADD(&expiry->request, SQL_SURPLUS_RUNS, value_of_integer(expiry->schedule),
                      cursor, value_of_integer(LIMIT_ENDED_RUNS));
    else
        expiry->page = STORE_ADD(&expiry->request, SQL_OLDEST_JOBS, cursor);
    store_submit(&registry->store, &expiry->request, on_page);
}

static void start_pass(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, expiry.timer.task);
    Expiry *expiry = &registry->expiry;

    if (expiry->reading || list_linked(&expiry->removal.link))
        return;
    expiry->spared = false;
    read_next_part(registry);
}

void expiry_init(Expiry *expiry, Retention retention) {
    *expiry = (Expiry){.retention = retention, .removal.link = LIST_INIT(expiry->removal.link)};
    task_init(&expiry->timer.task, start_pass);
}
