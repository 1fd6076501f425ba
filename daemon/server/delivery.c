/* Rule 7: a client that runs callbacks gets a phase's events, and its lane waits for the answer. */
#include "proto/limits.h"
#include "server/client.h"

#define LARGEST_RUN (64 * KIB) /* of payloads and data */

static void send_event(Client *client, Pb__Event *event, uint64_t now) {
    event->elapsed_ns = now - client->opened;
    client_send(client, REPLY(EVENT, event, event));
}

static void end_run(Client *client) {
    EventRun *run = &client->run;

    if (buffer_size(&run->ids) == 0)
        return;
    run->event.ids = buffer_data(&run->ids);
    run->event.n_ids = buffer_size(&run->ids) / sizeof(uint64_t);
    run->event.payloads = bytes_of(buffer_data(&run->payloads), buffer_size(&run->payloads));
    run->event.part_sizes = buffer_data(&run->part_sizes);
    run->event.n_part_sizes = buffer_size(&run->part_sizes) / sizeof(uint32_t);
    run->event.parts = bytes_of(buffer_data(&run->parts), buffer_size(&run->parts));

    /* A lane that has stopped running has just read the clock. */
    const Lane *lane = &client->scope->lane;
    send_event(client, &run->event, lane->ended > lane->began ? lane->ended : clock_now());
    buffer_clear(&run->ids);
    buffer_clear(&run->payloads);
    buffer_clear(&run->part_sizes);
    buffer_clear(&run->parts);
}

/* A run ends with its phase, so the position needs no comparing. Kinds are static strings. */
static bool continues_run(const EventRun *run, const Pb__Event *event) {
    return buffer_size(&run->ids) > 0 && event->kind == run->event.kind &&
           event->status == run->event.status && event->last == run->event.last &&
           event->payloads.len == run->payload_size && event->reached == run->event.reached &&
           (bool)event->has_data_case == run->has_data &&
           buffer_size(&run->payloads) + buffer_size(&run->parts) < LARGEST_RUN;
}

static int add_part(EventRun *run, ProtobufCBinaryData data) {
    uint32_t size = (uint32_t)data.len;

    if (buffer_append(&run->part_sizes, &size, sizeof(size)) < 0 ||
        buffer_append(&run->parts, data.data, data.len) < 0)
        return -ENOMEM;
    return buffer_append(&run->parts, "", 1);
}

static void on_event(void *owner, const Pb__Event *event, bool plain) {
    Client *client = owner;
    EventRun *run = &client->run;

    client->scope->callbacks_due = client->answers;
    if (!plain || *event->name || (event->has_data_case && !client->answers)) {
        Pb__Event single = *event;
        end_run(client);
        send_event(client, &single, clock_now());
        return;
    }

    if (!continues_run(run, event)) {
        end_run(client);
        run->event = *event;
        run->event.name = ""; /* the job's own may be gone before the run is sent */
        run->payload_size = event->payloads.len;
        run->has_data = event->has_data_case;
        run->event.has_data_case = PB__EVENT__HAS_DATA__NOT_SET;
    }
    if (buffer_append(&run->payloads, event->payloads.data, event->payloads.len) < 0 ||
        (run->has_data && add_part(run, event->data) < 0) ||
        buffer_append(&run->ids, event->ids, sizeof(uint64_t)) < 0) {
        buffer_clear(&run->ids);
        scope_fail(client->scope, -ENOMEM);
    }
}

static void on_idle(void *owner, uint64_t uncaught) {
    Pb__Idle idle = PB__IDLE__INIT;
    idle.uncaught = uncaught;
    end_run(owner);
    client_send(owner, REPLY(IDLE, idle, &idle));
}

static void hand_over(Client *client, bool more) {
    Scope *scope = client->scope;

    end_run(client);
    if (scope->lane.holds & HOLD_FOR_ANSWER)
        return;
    if (scope->callbacks_due || (client->promised_more && !more)) {
        Pb__Turn turn = PB__TURN__INIT;
        turn.more = more;
        client->promised_more = more;
        client_send(client, REPLY(TURN, turn, &turn));
        lane_hold(&scope->lane, HOLD_FOR_ANSWER);
    }
}

static void on_phase_done(void *owner) {
    hand_over(owner, false);
}

static void on_turn_done(void *owner) {
    hand_over(owner, true);
    client_flush(owner);
}

const ScopeHooks client_scope_hooks = {
    .event = on_event,
    .idle = on_idle,
    .phase_done = on_phase_done,
    .turn_done = on_turn_done,
};
