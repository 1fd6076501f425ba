#include "engine/expiry.h"

#include "engine/commit.h"
#include "engine/jobs/definition.h"
#include "engine/jobs/dependencies.h"
#include "engine/jobs/lifecycle.h"
#include "engine/jobs/load.h"
#include "engine/jobs/rows.h"
#include "engine/messages/messages.h"
#include "engine/queue.h"
#include "proto/grown_logs.h"
#include "proto/log.h"
#include "state/folder.h"

#define SHORTEST_PAUSE NS_PER_S

/* The ways of making room, in order: logs go before records, and those of failures last. */
typedef struct Way {
    bool only_large, takes_failures;
} Way;

static const Way ways[] = {{true, false}, {true, true}, {false, false}, {false, true}};

_Static_assert(ARRAY_SIZE(ways) == ARRAY_SIZE(((Expiry *)0)->cursors), "each has a cursor");

/* ---- Removing ---- */

/* A wait on its queue must still hear of it. */
static void remember_result(const StoredJob *job, uint64_t unsuccessful) {
    JobQueue *queue = queue_find(stored_engine(job), job->spec->queue);

    if (!queue || job->end_order <= queue->settings.reported_before)
        return;
    if (job->end_order > queue->settings.reported) {
        queue->settings.expired++;
        queue->settings.expired_unsuccessful += unsuccessful;
    } else {
        queue->settings.reported_expired_unsuccessful += unsuccessful;
    }
    queue_save(queue, SAVE_NOW);
}

/* By more than the scan: by a waiter, or by a live job that comes after it. */
static bool is_in_use(const StoredJob *job) {
    bool in_use = job->references > (stored_is_saved(job) ? 1 : 2);

    for (uint64_t id = stored_first_id(job); !in_use && id <= job->id; id++)
        in_use = has_dependents(stored_engine(job), id);
    if (in_use)
        stored_engine(job)->expiry.spared = true;
    return in_use;
}

static void expire(StoredJob *job) {
    const Members *members = job->type->members;
    uint32_t unsuccessful = row_unsuccessful(job);

    if (definition_must_stay(job))
        return;
    for (uint64_t id = stored_first_id(job); id <= job->id; id++)
        if (!members || members->expires(job, id))
            member_remove(job, id);
    remember_result(job, unsuccessful - row_unsuccessful(job));
    totals_update(job);
}

static void expire_log(StoredJob *job) {
    if (job->log_size == 0)
        return;
    log_remove(state_folder_path(), job->id);
    job->log_size = 0;
    job->log_expired = true;
    stored_save(job, SAVE_NOW);
    totals_update(job);
}

/* ---- A pass. Each part gives 0, or an error if the store has failed. ---- */

static bool may_go(const StoredJob *job) {
    return stored_has_ended(job) && !job->removed && !is_in_use(job);
}

static int end_page(Scan *scan) {
    int r = scan_end(scan);

    engine_commit(scan->engine);
    messages_release_memory(scan->engine);
    return r;
}

static int expire_surplus_runs(Engine *engine, uint64_t schedule, bool unsuccessful) {
    uint64_t after = 0;
    Fault fault;
    Scan scan;
    int r;

    do {
        scan = SCAN(engine, &fault, SQL_SURPLUS_RUNS, INTEGER(after), INTEGER(LIMIT_ENDED_RUNS),
                    INTEGER(unsuccessful), INTEGER(schedule));
        for (StoredJob *run; (run = scan_next(&scan)); after = run->id)
            if (may_go(run))
                expire(run);
        r = end_page(&scan);
    } while (r == 0 && scan.has_more);
    return r;
}

/* One that ended while the clock was ahead holds up no other. */
static int expire_old(Engine *engine) {
    uint64_t after = 0, now = time_of_day(), first_kept = 0;
    Fault fault;
    Scan scan;
    int r;

    do {
        scan = SCAN(engine, &fault, SQL_OLDEST_JOBS, INTEGER(after), INTEGER(0), INTEGER(true));
        for (StoredJob *job; (job = scan_next(&scan));) {
            after = MAX(after, job->end_order);
            if (job->ended_at + engine->options.retention.age <= now) {
                if (may_go(job))
                    expire(job);
                continue;
            }
            if (!first_kept || job->ended_at < first_kept)
                first_kept = job->ended_at;
            if (job->ended_at <= now)
                break;
        }
        r = end_page(&scan);
    } while (r == 0 && scan.has_more && !engine->store_fault.number);
    if (r == 0 && !scan.has_more)
        engine->totals.first_ended_at = first_kept;
    return r;
}

/* Logs keep a tenth of the room, or very many records would leave none for the newest log. */
static bool needs_room(const Engine *engine, Way way) {
    uint64_t room = engine->options.retention.size;
    return engine->totals.size > room && (!way.only_large || engine->totals.large_size > room / 10);
}

static void take_room(StoredJob *job, Way way) {
    if (way.only_large && job->type->has_logs)
        expire_log(job);
    else if (!way.only_large || !way.takes_failures || job->type->members)
        expire(job);
}

/* It goes on where the last pass stopped, since later ends have a higher order. */
static int make_room(Engine *engine, Way way, uint64_t *after) {
    Fault fault;
    Scan scan = {.has_more = true};
    int r = 0;

    while (r == 0 && scan.has_more && needs_room(engine, way)) {
        scan = SCAN(engine, &fault, SQL_OLDEST_JOBS, INTEGER(*after),
                    INTEGER(way.only_large ? LARGE_JOB : 0), INTEGER(way.takes_failures));
        for (StoredJob *job; needs_room(engine, way) && (job = scan_next(&scan));) {
            *after = MAX(*after, job->end_order);
            if (may_go(job))
                take_room(job, way);
        }
        r = end_page(&scan);
        if (engine->store_fault.number)
            break;
    }
    return r;
}

static void count_late_output(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, expiry.late_output.task);
    const char *folder = engine->options.state_folder;
    uint64_t ids[64];
    Fault fault;

    size_t count = grown_logs_list(folder, ids, ARRAY_SIZE(ids));
    for (size_t i = 0; i < count; i++) {
        AUTO_DROP StoredJob *job = NULL;
        if (stored_get(engine, ids[i], &job, &fault) < 0)
            return;
        grown_logs_remove(folder, ids[i]); /* first, so that no growth is missed */
        if (!job || !job->type->has_logs)
            continue;
        job->log_size = log_size_on_disk(folder, job->id);
        stored_save(job, SAVE_NOW);
        memset(engine->expiry.cursors, 0, sizeof(engine->expiry.cursors));
    }
    if (count == ARRAY_SIZE(ids))
        expiry_count_late_output_soon(engine);
}

/* Waiting a little longer than needed lets one pass take many jobs. */
static uint64_t slack(const Engine *engine) {
    return MAX(engine->options.retention.age / 100, SHORTEST_PAUSE);
}

static void start_pass_within(Engine *engine, uint64_t delay) {
    Timer *timer = &engine->expiry.timer;
    uint64_t deadline = clock_now() + delay;

    if (!task_queued(&timer->task) || deadline + SHORTEST_PAUSE < timer->deadline)
        loop_start_timer(&engine->loop, timer, deadline);
}

static void run_pass(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, expiry.timer.task);
    Expiry *expiry = &engine->expiry;
    int r = 0;

    count_late_output(&expiry->late_output.task); /* a logger cannot tell us */
    engine_commit(engine);
    expiry->spared = false;
    for (size_t i = 0; r == 0 && i < 2 * buffer_size(&expiry->crowded) / sizeof(uint64_t); i++) {
        const uint64_t *crowded = buffer_data(&expiry->crowded); /* a commit may move it */
        r = expire_surplus_runs(engine, crowded[i / 2], i % 2);
    }
    buffer_free(&expiry->crowded);
    if (r == 0)
        r = expire_old(engine);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(ways); i++)
        r = make_room(engine, ways[i], &expiry->cursors[i]);

    if (expiry->spared)
        memset(expiry->cursors, 0, sizeof(expiry->cursors));
    if (expiry->spared || r < 0)
        start_pass_within(engine, slack(engine));
    else
        expiry_schedule(engine);
    engine_wake(engine);
}

void expiry_schedule(Engine *engine) {
    const Retention *retention = &engine->options.retention;
    uint64_t first = engine->totals.first_ended_at;
    uint64_t now = time_of_day(), due = first + retention->age + slack(engine);

    if (engine->totals.size > retention->size || buffer_size(&engine->expiry.crowded) > 0)
        start_pass_within(engine, SHORTEST_PAUSE);
    else if (first && engine->store_fault.number)
        start_pass_within(engine, MAX(due, now + SHORTEST_PAUSE) - now);
    else if (first)
        start_pass_within(engine, MAX(due, now) - now);
}

void expiry_init(Engine *engine) {
    task_init(&engine->expiry.timer.task, run_pass);
    task_init(&engine->expiry.late_output.task, count_late_output);
    count_late_output(&engine->expiry.late_output.task);
    expiry_schedule(engine);
}
