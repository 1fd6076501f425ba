/* The answer to a status request. All of it comes from counters in memory. */
#include "engine/engine.h"
#include "server/client.h"

typedef struct Asking {
    StatusRequest request;
    Client *client; /* NULL if it has gone */
} Asking;

Pb__Stopping server_count_stopping(const Runtime *runtime) {
    EngineCounts counts = engine_counts(runtime->engine);
    Pb__Stopping stopping = PB__STOPPING__INIT;

    stopping.running = counts.running_commands;
    stopping.queued = counts.queued;
    stopping.waiting = counts.waiting + counts.running_plans;
    return stopping;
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

static void send_status(Client *client, StatusRequest *answer) {
    const Server *server = client->server;
    const Runtime *runtime = server->runtime;
    Pb__DaemonStatus status = PB__DAEMON_STATUS__INIT;
    Pb__PhaseTimes phases = time_phases(&runtime->loop);
    Pb__Delays lag = summarize(&runtime->loop.lag), lateness = summarize(&runtime->lateness);
    const Listener *socket = &server->listeners[server->listeners[1].path ? 1 : 0];

    status.pid = (uint32_t)getpid();
    status.version = PHASE_VERSION;
    status.uptime_ns = clock_now() - server->started;
    status.socket = bytes_of_string(socket->path);
    status.state_directory = bytes_of_string(server->places->state);
    status.clients = server->client_count;
    status.jobs = runtime->jobs;
    status.iterations = runtime->loop.iterations;
    status.stored = &answer->stored;
    status.phases = &phases;
    status.loop_lag = &lag;
    status.timer_lateness = &lateness;
    status.queues = answer->queues;
    status.n_queues = answer->queue_count;
    if (status.queues)
        client_send(client, REPLY(STATUS, status, &status));
    else
        scope_fail(client->scope, -ENOMEM);
}

static void on_answer(Task *task) {
    Asking *asking = CONTAINER_OF(task, Asking, request.request.done);
    Client *client = asking->client;

    if (client) {
        client->asks_status = NULL;
        send_status(client, &asking->request);
        loop_defer(client->channel.loop, &client->backlog);
    }
    arena_free(&asking->request.arena);
    free(asking);
}

int client_ask_status(Client *client) {
    Asking *asking = calloc(1, sizeof(*asking));
    if (!asking)
        return fault_system(&client->fault, ENOMEM, "the daemon cannot tell its status");

    asking->request.request = (Request){.type = REQUEST_STATUS, .done.run = on_answer};
    asking->client = client;
    client->asks_status = &asking->client;
    engine_submit(client->server->runtime->engine, &asking->request.request);
    return 0;
}
