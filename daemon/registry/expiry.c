#include "registry/command.h"
#include "registry/messages/message.h"
#include "registry/registry.h"

#define ROW_SIZE 256 /* a job's row and its places in the indexes, roughly */
#define SHORTEST_PAUSE NS_PER_S
#define RUNS_PER_PASS 100
#define PAGE_SIZE_MOST (4 * MIB) /* of the jobs that are in memory at once to be removed */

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

static uint64_t if_large(uint64_t size) {
    return size > EXPIRY_LARGE ? size : 0;
}

void expiry_recount(Entry *entry) {
    Expiry *expiry = &entry->registry->expiry;
    uint64_t before = entry->counted_size;

    entry->counted_size = expiry_size_of(entry);
    expiry->size += entry->counted_size - before;
    expiry->large_size += if_large(entry->counted_size) - if_large(before);
    if (entry->counted_size > 0 && !before &&
        (!expiry->oldest_at || entry->progress.ended_at < expiry->oldest_at))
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

void expiry_rewind(Expiry *expiry) {
    expiry->cursors[STEP_LARGE_OK] = expiry->cursors[STEP_LARGE_OTHERS] = 0;
}

void expiry_count_run(const Entry *schedule) {
    uint64_t runs = schedule->progress.runs;

    if (runs > LIMIT_ENDED_RUNS && runs % RUNS_PER_PASS == 0)
        buffer_append(&schedule->registry->expiry.crowded, &schedule->id, sizeof(schedule->id));
}

/* ---- Removing ---- */

/* By more than the lookup: say, by a live job after it. */
static bool is_in_use(const Entry *entry) {
    return entry->references > 1;
}

/* A wait on its queue must still hear of it. */
static void remember_result(const Entry *entry, uint64_t unsuccessful) {
    JobQueue *queue = queue_find(entry->registry, spec_queue(entry_spec(entry)));
    uint64_t order = entry->progress.end_order;

    if (!queue || order <= queue->settings.reported_before_at)
        return;
    if (order > queue->settings.reported_at) {
        queue->settings.expired++;
        queue->settings.expired_unsuccessful += unsuccessful;
    } else {
        queue->settings.reported_expired_unsuccessful += unsuccessful;
    }
    queue_save(queue, SAVE_NOW);
}

static void expire(Entry *entry) {
    uint64_t unsuccessful = entry_unsuccessful(entry);

    if (entry->bundle)
        bundle_expire(entry->bundle);
    else
        entry_remove(entry);
    remember_result(entry, unsuccessful - (entry->removed ? 0 : entry_unsuccessful(entry)));
    expiry_recount(entry);
}

static void expire_log(Entry *entry) {
    if (entry->progress.log_size == 0)
        return;
    entry->progress.log_size = 0;
    entry->progress.log_expired = true;
    buffer_append(&entry->registry->commits.dead_logs, &entry->id, sizeof(entry->id));
    entry_save(entry, SAVE_NOW);
    expiry_recount(entry);
}

/* ---- A pass ---- */

static bool is_for_runs(ExpiryStep step) {
    return step < STEP_OLD;
}

static bool is_for_large(ExpiryStep step) {
    return step == STEP_LARGE_OK || step == STEP_LARGE_OTHERS;
}

/* Logs keep a tenth of the room, or very many records would leave none for the newest log. */
static bool is_needed(const Expiry *expiry, ExpiryStep step) {
    if (is_for_runs(step))
        return buffer_size(&expiry->crowded) > 0;
    if (is_for_large(step) && expiry->large_size <= expiry->retention.size / 10)
        return false;
    return step == STEP_OLD || expiry->size > expiry->retention.size;
}

static const Row *next_in_page(const Expiry *expiry, const Row *row, uint64_t *size) {
    *size += is_for_runs(expiry->step) ? 0 : row->columns[OLDEST_SIZE].integer;
    return *size < PAGE_SIZE_MOST ? row->next : NULL;
}

static void look_up_page(Operation *operation, Registry *registry) {
    const Expiry *expiry = &registry->expiry;
    uint64_t size = 0;

    for (const Row *row = expiry->page->rows; row; row = next_in_page(expiry, row, &size))
        commits_look_up(registry, reference_of(row->columns[OLDEST_ID].integer).text);
}

static void take_room(Expiry *expiry, Entry *entry) {
    if (is_in_use(entry))
        expiry->spared = true;
    else if (is_for_large(expiry->step) && entry_type(entry) == &command_type)
        expire_log(entry);
    else if (expiry->step != STEP_LARGE_OTHERS || entry->bundle)
        expire(entry);
}

/* False if the step ends at this row. One that ended while the clock was ahead holds up no other.
 */
static bool take_row(Registry *registry, const Value *columns) {
    Expiry *expiry = &registry->expiry;
    Entry *entry = entry_by_id(registry, columns[OLDEST_ID].integer);

    if (is_for_runs(expiry->step)) {
        expiry->cursors[expiry->step] = columns[OLDEST_ID].integer;
        if (entry && !entry->removed && !is_in_use(entry))
            expire(entry);
        return true;
    }

    uint64_t now = clock_read(CLOCK_REALTIME), ended_at = columns[OLDEST_ENDED_AT].integer;
    bool is_young = expiry->step == STEP_OLD && ended_at + expiry->retention.age > now;
    if (is_young && (!expiry->oldest_at || ended_at < expiry->oldest_at))
        expiry->oldest_at = ended_at;
    if (!is_needed(expiry, expiry->step) || (is_young && ended_at <= now))
        return false;
    expiry->cursors[expiry->step] = columns[OLDEST_END_ORDER].integer;
    if (!is_young && entry && !entry->removed &&
        entry->progress.end_order == columns[OLDEST_END_ORDER].integer)
        take_room(expiry, entry);
    return true;
}

static void read_page(Registry *registry);

static void end_pass(Registry *registry) {
    Expiry *expiry = &registry->expiry;

    timer_stop(&expiry->timer);
    if (expiry->spared) {
        memset(expiry->cursors, 0, sizeof(expiry->cursors));
        start_pass_within(registry, slack(expiry));
    } else {
        expiry_schedule(registry);
    }
}

/* The steps that make room go on where they stopped, since later ends have a higher order. */
static void begin_step(Registry *registry, ExpiryStep step) {
    Expiry *expiry = &registry->expiry;

    while (step < STEP_COUNT && !is_needed(expiry, step))
        step++;
    if (step == STEP_COUNT) {
        end_pass(registry);
        return;
    }
    expiry->step = step;
    if (step <= STEP_OLD)
        expiry->cursors[step] = 0;
    if (step == STEP_OLD)
        expiry->oldest_at = 0;
    read_page(registry);
}

static int remove_page(Operation *operation, Registry *registry, Fault *fault) {
    Expiry *expiry = &registry->expiry;
    const Row *row = expiry->page->rows;
    uint64_t size = 0;

    while (row && take_row(registry, row->columns))
        row = next_in_page(expiry, row, &size);
    if (registry->closing)
        return 0;
    if (expiry->page->rows && !row) {
        read_page(registry);
    } else if (expiry->step == STEP_OTHER_RUNS) {
        buffer_consume(&expiry->crowded, sizeof(uint64_t));
        begin_step(registry, STEP_OK_RUNS);
    } else {
        begin_step(registry, expiry->step + 1);
    }
    return 0;
}

static void on_page(Task *task) {
    static const OperationType removal = {.look_up = look_up_page, .apply = remove_page};
    Registry *registry = CONTAINER_OF(task, Registry, expiry.request.work.done);
    Expiry *expiry = &registry->expiry;

    expiry->reading = false;
    if (expiry->request.fault.number)
        start_pass_within(registry, slack(expiry));
    else
        operation_submit(registry, &expiry->removal, &removal, NULL);
}

static void read_page(Registry *registry) {
    Expiry *expiry = &registry->expiry;
    ExpiryStep step = expiry->step;
    Value cursor = value_of_integer(expiry->cursors[step]);

    store_reset(&expiry->request);
    expiry->reading = true;
    if (is_for_runs(step))
        expiry->page = STORE_ADD(&expiry->request, SQL_SURPLUS_RUNS,
                                 value_of_integer(*(uint64_t *)buffer_data(&expiry->crowded)),
                                 cursor, value_of_integer(LIMIT_ENDED_RUNS),
                                 value_of_integer(step == STEP_OTHER_RUNS));
    else
        expiry->page = STORE_ADD(&expiry->request, SQL_OLDEST_JOBS, cursor,
                                 value_of_integer(is_for_large(step) ? EXPIRY_LARGE : 0),
                                 value_of_integer(step != STEP_LARGE_OK && step != STEP_OK));
    store_submit(&registry->store, &expiry->request, on_page);
}

static void start_pass(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, expiry.timer.task);
    Expiry *expiry = &registry->expiry;

    if (expiry->reading || list_linked(&expiry->removal.link))
        return;
    late_output_count(registry); /* a logger cannot tell us */
    expiry->spared = false;
    begin_step(registry, STEP_OK_RUNS);
}

void expiry_init(Expiry *expiry, Retention retention) {
    *expiry = (Expiry){.retention = retention, .removal.link = LIST_INIT(expiry->removal.link)};
    task_init(&expiry->timer.task, start_pass);
}
