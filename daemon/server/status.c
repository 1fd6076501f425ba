/* The answer to a status request. All of it comes from counters in memory. */
#include "registry/record.h"
#include "registry/registry.h"
#include "server/client.h"

static Pb__StoredCounts count_stored(Registry *registry) {
    Pb__StoredCounts counts = PB__STORED_COUNTS__INIT;
    uint64_t *const ends[END_STATES] = {&counts.ok,        &counts.failed,  &counts.timeout,
                                        &counts.cancelled, &counts.skipped, &counts.interrupted};

    LIST_EACH(JobQueue, queue, &registry->queues, link) {
        counts.waiting += queue_count(queue, PB__STATE__STATE_WAITING);
        counts.queued += queue_count(queue, PB__STATE__STATE_QUEUED);
        counts.running += queue_count(queue, PB__STATE__STATE_RUNNING);
    }
    LIST_EACH(Entry, entry, &registry->commits.dirty_entries, dirty)
        ends_recount(entry);
    for (size_t i = 0; i < END_STATES; i++)
        *ends[i] = registry->ends[i];
    return counts;
}

static Pb__PhaseTimes time_phases(const Loop *loop) {
    Pb__PhaseTimes times = PB__PHASE_TIMES__INIT;

    times.timers_ns = loop->phase_times[PHASE_TIMERS];
    times.pending_ns = loop->phase_times[PHASE_PENDING];
    times.prepare_ns = loop->phase_times[PHASE_PREPARE];
    times.poll_ns = loop->phase_times[PHASE_POLL];
    times.check_ns = loop->phase_times[PHASE_CHECK];
    times.close_ns = loop->phase_times[PHASE_CLOSE];
    return times;
}

static Pb__Delays summarize(const Histogram *histogram) {
    Pb__Delays delays = PB__DELAYS__INIT;

    delays.count = histogram->count;
    delays.sum_ns = histogram->sum;
    delays.p50_ns = histogram_percentile(histogram, 500);
    delays.p90_ns = histogram_percentile(histogram, 900);
    delays.p99_ns = histogram_percentile(histogram, 990);
    delays.max_ns = histogram->max;
    return delays;
}

void client_send_status(Client *client) {
    const Server *server = client->server;
    const Runtime *runtime = server->runtime;
    Pb__DaemonStatus status = PB__DAEMON_STATUS__INIT;
    Pb__StoredCounts stored = count_stored(runtime->registry);
    Pb__PhaseTimes phases = time_phases(&runtime->loop);
    Pb__Delays lag = summarize(&runtime->loop.lag), lateness = summarize(&runtime->lateness);
    const Listener *socket = &server->listeners[server->listeners[1].path ? 1 : 0];
    Arena arena = {0};

    status.pid = (uint32_t)getpid();
    status.version = PHASE_VERSION;
    status.uptime_ns = clock_now() - server->started;
    status.socket = bytes_of_string(socket->path);
    status.state_directory = bytes_of_string(server->places->state);
    status.clients = server->client_count;
    status.jobs = runtime->jobs;
    status.iterations = runtime->loop.iterations;
    status.stored = &stored;
    status.phases = &phases;
    status.loop_lag = &lag;
    status.timer_lateness = &lateness;
    status.queues = records_of_queues(runtime->registry, NULL, &arena, &status.n_queues);
    if (status.queues)
        client_send(client, REPLY(STATUS, status, &status));
    else
        scope_fail(client->scope, -ENOMEM);
    arena_free(&arena);
}
