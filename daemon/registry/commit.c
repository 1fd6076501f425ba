#include "job/setup.h"
#include "proto/log.h"
#include "registry/registry.h"
#include "registry/rows.h"
#include "registry/stored_plan.h"
#include "service/journal.h"
#include "state/folder.h"

#define SOON (10 * NS_PER_MS)
#define AFTER_FAILURE NS_PER_S
#define LONGEST_PAUSE NS_PER_S
#define ANSWERING (20 * NS_PER_US) /* what one client's round trip takes */

static Registry *registry_of(StoreRequest *request) {
    return CONTAINER_OF(request, Registry, commits.request);
}

/* ---- When to write ---- */

static void on_later(Task *task) {
    Registry *registry = CONTAINER_OF(task, Registry, commits.later.task);
    registry->commits.urgent = true;
    registry_wake(registry);
}

static void write_within(Registry *registry, uint64_t delay) {
    if (!task_queued(&registry->commits.later.task))
        loop_start_timer(registry->loop, &registry->commits.later, clock_now() + delay);
}

/* While the store is failing, only an operation is reason enough to try it before the timer. */
static void ask_to_write(Registry *registry, Urgency urgency) {
    if (registry->commits.fault.number)
        write_within(registry, AFTER_FAILURE);
    else if (urgency == SAVE_SOON)
        write_within(registry, SOON);
    else
        on_later(&registry->commits.later.task);
}

void entry_save(Entry *entry, Urgency urgency) {
    if (!list_linked(&entry->dirty))
        list_append(&entry->registry->commits.dirty_entries, &entry_hold(entry)->dirty);
    ask_to_write(entry->registry, urgency);
}

void queue_save(JobQueue *queue, Urgency urgency) {
    if (!list_linked(&queue->dirty))
        list_append(&queue->registry->commits.dirty_queues, &queue->dirty);
    ask_to_write(queue->registry, urgency);
}

/* ---- Fetching ---- */

static void on_fetched(Task *task) {
    StoreRequest *request = CONTAINER_OF(task, StoreRequest, work.done);
    Registry *registry = registry_of(request);

    if (request->fault.number || lookups_complete(registry, &request->fault) < 0) {
        registry->commits.round.fault = request->fault;
        registry->commits.stage = STAGE_ANSWER;
    }
    store_reset(request);
    registry->commits.busy = false;
    registry_wake(registry);
}

static void look_up(Registry *registry) {
    Commits *commits = &registry->commits;

    if (round_look_up(registry)) {
        commits->stage = STAGE_APPLY;
    } else if (commits_must_fetch(commits)) {
        commits->request.writes = false;
        commits->request.prepare = NULL;
        commits->busy = true;
        store_submit(&registry->store, &commits->request, on_fetched);
    }
}

/* ---- The transaction ---- */

/* Before their rows go, so that no log is ever orphaned, and so that a full disk gains room. */
static void remove_dead_logs(StoreRequest *request) {
    Registry *registry = registry_of(request);
    Buffer *dead_logs = &registry->commits.dead_logs;
    const uint64_t *ids = buffer_data(dead_logs);

    for (size_t i = 0; i < buffer_size(dead_logs) / sizeof(*ids); i++)
        log_remove(state_folder_path(), ids[i]);
    buffer_free(dead_logs);
}

/* What has changed again since it was written waits for the next transaction's answer. */
static void conclude_entry(Entry *entry, const Fault *fault) {
    if (fault->number) {
        entry_not_saved(entry, fault);
        entry_save(entry, SAVE_SOON);
    } else {
        entry->stored = true;
        entry->template->confirmed |= !entry->removed;
        if (entry_type(entry)->written)
            entry_type(entry)->written(entry);
        task_run_all(&entry->followers);
        if (!list_linked(&entry->dirty))
            entry_saved(entry);
    }
    entry_drop(entry);
}

static void on_gathered(Task *task) {
    registry_wake(CONTAINER_OF(task, Registry, commits.gathering.task));
}

/*
 * If the first client to come back from a transaction started the next, the others would wait for a
 * whole sync more. So where there are several, the round waits for them: for half a sync at most,
 * beyond the time that it takes to answer them.
 */
static void expect_clients_back(Registry *registry) {
    Commits *commits = &registry->commits;

    commits->expected = commits->round.clients;
    bool several = commits->expected > (list_empty(&commits->waiting) ? 1 : 0);
    if (several && !registry->closing)
        loop_start_timer(registry->loop, &commits->gathering,
                         clock_now() + commits->expected * ANSWERING + commits->quickest / 2);
}

static void answer(Registry *registry) {
    if (!round_answer(registry))
        return;
    round_init(&registry->commits.round);
    registry->commits.stage = STAGE_LOOK_UP;
}

static void conclude(Registry *registry) {
    Commits *commits = &registry->commits;

    while (!list_empty(&commits->saving_entries)) {
        if (!registry_may_work(registry))
            return;
        conclude_entry(LIST_POP(&commits->saving_entries, Entry, saving), &commits->fault);
    }
    for (JobQueue *queue; (queue = LIST_POP(&commits->saving_queues, JobQueue, saving));) {
        if (commits->fault.number)
            queue_save(queue, SAVE_SOON);
        else if (queue->removed && !list_linked(&queue->dirty))
            free(queue);
    }

    commits->round.fault = commits->fault;
    commits->stage = STAGE_ANSWER;
    expect_clients_back(registry);
    answer(registry);
    expiry_schedule(registry);
    registry_wake(registry);
}

static void on_committed(Task *task) {
    StoreRequest *request = CONTAINER_OF(task, StoreRequest, work.done);
    Registry *registry = registry_of(request);
    Commits *commits = &registry->commits;

    if (request->fault.number && !commits->fault.number)
        journal_say(LOG_ERR, "%s", request->fault.message);
    else if (commits->fault.number && !request->fault.number)
        journal_say(LOG_NOTICE, "the store works again");
    commits->fault = request->fault;
    commits->quickest = MIN(clock_now() - commits->submitted, 2 * commits->quickest + NS_PER_MS);
    store_reset(request);
    commits->busy = false;
    commits->stage = STAGE_CONCLUDE;
    conclude(registry);
}

static void take_entry(Commits *commits, Entry *entry) {
    rows_write_entry(commits, entry);
    if (list_linked(&entry->saving))
        entry_drop(entry);
    else
        list_append(&commits->saving_entries, &entry->saving);
}

/*
 * A transaction holds the state of its last turn: what changes after it was taken is taken again.
 * A plan's journal can be closed only once, so plans come last.
 */
static void commit(Registry *registry) {
    Commits *commits = &registry->commits;

    while (!list_empty(&commits->dirty_entries)) {
        if (!registry_may_work(registry))
            return;
        Entry *entry = CONTAINER_OF(commits->dirty_entries.next, Entry, dirty);
        bool is_plan = entry_type(entry) == &plan_type;
        if (is_plan && !stored_plan_write_ahead(entry, &commits->request))
            return;
        list_remove(&entry->dirty);
        if (is_plan)
            list_append(&commits->last_entries, &entry->dirty);
        else
            take_entry(commits, entry);
    }
    list_splice(&commits->dirty_entries, &commits->last_entries);
    for (Entry *entry; (entry = LIST_POP(&commits->dirty_entries, Entry, dirty));)
        take_entry(commits, entry);
    for (JobQueue *queue; (queue = LIST_POP(&commits->dirty_queues, JobQueue, dirty));) {
        rows_write_queue(&commits->request, queue);
        list_append(&commits->saving_queues, &queue->saving);
    }

    timer_stop(&commits->later);
    commits->urgent = false;
    commits->submitted = clock_now();
    commits->busy = commits->request.writes = true;
    commits->request.prepare = remove_dead_logs;
    store_submit(&registry->store, &commits->request, on_committed);
}

/* ---- Rounds ---- */

static bool has_changes(const Commits *commits) {
    return !list_empty(&commits->dirty_entries) || !list_empty(&commits->dirty_queues);
}

/* For a keeper that has yet to say which commands have started. */
static bool must_wait(const Registry *registry) {
    return !registry->closing && task_queued(&registry->commits.end_pause.task);
}

static void skip_commit(Registry *registry) {
    Commits *commits = &registry->commits;

    commits->stage = STAGE_ANSWER;
    commits->urgent = false;
    answer(registry);
    if (!list_empty(&commits->waiting) && !must_wait(registry))
        registry_wake(registry);
}

void commits_proceed(Registry *registry) {
    Commits *commits = &registry->commits;

    if (commits->busy)
        return;
    if (commits->stage == STAGE_CONCLUDE)
        conclude(registry);
    if (commits->stage == STAGE_ANSWER)
        answer(registry);
    if (task_queued(&commits->gathering.task))
        return;
    if (commits->stage == STAGE_LOOK_UP) {
        if (round_is_empty(&commits->round) && !must_wait(registry))
            list_splice(&commits->round.unready, &commits->waiting);
        if (registry_advance(registry))
            look_up(registry);
    }
    if (commits->stage == STAGE_APPLY && round_apply(registry)) {
        if (has_changes(commits) && (commits->urgent || !round_is_empty(&commits->round)))
            commits->stage = STAGE_WRITE;
        else
            skip_commit(registry);
    }
    if (commits->stage == STAGE_WRITE && !setups_delay_commit(registry->runtime, &registry->turn))
        commit(registry);
}

void commits_finish(Registry *registry) {
    Commits *commits = &registry->commits;

    timer_stop(&commits->gathering);
    store_finish(&registry->store);
    do {
        registry_settle(registry);
        commits->urgent = true;
        commits_proceed(registry);
        store_finish(&registry->store);
    } while (!round_is_empty(&commits->round) || !list_empty(&commits->waiting) ||
             (has_changes(commits) && !commits->fault.number));
}

static void on_pause_over(Task *task) {
    registry_wake(CONTAINER_OF(task, Registry, commits.end_pause.task));
}

void commits_pause(Registry *registry) {
    loop_start_timer(registry->loop, &registry->commits.end_pause, clock_now() + LONGEST_PAUSE);
}

void commits_resume(Registry *registry) {
    timer_stop(&registry->commits.end_pause);
    registry_wake(registry);
}

void commits_init(Commits *commits) {
    *commits = (Commits){
        .waiting = LIST_INIT(commits->waiting),
        .dirty_entries = LIST_INIT(commits->dirty_entries),
        .dirty_queues = LIST_INIT(commits->dirty_queues),
        .last_entries = LIST_INIT(commits->last_entries),
        .saving_entries = LIST_INIT(commits->saving_entries),
        .saving_queues = LIST_INIT(commits->saving_queues),
    };
    round_init(&commits->round);
    lookups_init(&commits->lookups);
    task_init(&commits->later.task, on_later);
    task_init(&commits->gathering.task, on_gathered);
    task_init(&commits->end_pause.task, on_pause_over);
}
