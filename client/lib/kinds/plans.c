/* Plans. The daemon numbers an attached one's jobs itself, so that has a connection of its own. */
#include "lib/loop/handle.h"

/* The daemon reads the first jobs of a large plan while the rest are being packed. */
#define SEND_BATCH (64 * KIB)

typedef struct Running {
    Job *job;
    Connection connection;
    Source replies;
    uint32_t step; /* the one that could not be sent */
    uint64_t seq;
} Running;

/* Only commands need the environment. */
static bool runs_commands(const phase_plan *plan) {
    ProtobufCBinaryData frames = bytes_of(plan->steps, plan->size);
    AUTO_ARENA Arena arena = {0};
    const Pb__Job *step;

    for (; frames_next(&frames, &pb__job__descriptor, &arena, &step) == 0; arena_reset(&arena))
        if (step->kind_case == PB__JOB__KIND_EXEC)
            return true;
    return false;
}

static Pb__Drain drain_of(const phase_plan *plan) {
    return plan->drain_by_phase ? PB__DRAIN__DRAIN_PHASE : PB__DRAIN__DRAIN_CALLBACK;
}

phase_id phase_store_plan(phase_t *phase, const phase_plan *plan, phase_callback *then,
                          void *context) {
    Pb__Detach detach = PB__DETACH__INIT;

    if (handle_error(phase))
        return 0;
    job_inherit(phase, CALLER_DIRECTORY | CALLER_UMASK | CALLER_ZONE |
                           (runs_commands(plan) ? CALLER_ENVIRONMENT : 0));
    detach.steps = job_bytes(phase, plan->steps, plan->size, LIMIT_DATA);
    detach.title = job_bytes(phase, plan->title, plan->title ? strlen(plan->title) : 0, PATH_MAX);
    detach.drain = drain_of(plan);
    return job_start_effect(phase, PB__JOB__KIND_DETACH, &detach.base, then, context);
}

static void send_plan(Running *running, const phase_plan *plan) {
    ProtobufCBinaryData frames = bytes_of(plan->steps, plan->size);
    Connection *connection = &running->connection;
    Pb__Submit submit = PB__SUBMIT__INIT;
    AUTO_ARENA Arena arena = {0};
    Pb__Job *step;

    caller_send(connection, runs_commands(plan));
    for (uint32_t number = 1; frames.len > 0 && !connection->fault.number; number++) {
        int r = frames_next(&frames, &pb__job__descriptor, &arena, &step);
        if (r < 0)
            fault_system(&connection->fault, -r, "cannot read the step");
        if (r < 0 || connection_queue(connection, REQUEST(JOB, job, step)) < 0)
            running->step = number;
        if (buffer_size(&connection->out) >= SEND_BATCH)
            connection_flush(connection, true);
        arena_reset(&arena);
    }
    submit.drain = drain_of(plan);
    submit.tell_idle = true;
    connection_queue(connection, REQUEST(SUBMIT, submit, &submit));
    connection_flush(connection, true);
}

static void fail(phase_t *phase, Running *running) {
    Fault fault = running->connection.fault;
    phase_event event = callbacks_event(phase, PHASE_ERROR);

    event.error = fault.number;
    event.message = fault.message;
    event.step = running->step;
    callbacks_fire(phase, running->job, event);
}

static void take_replies(phase_t *phase, Source *source) {
    Running *running = CONTAINER_OF(source, Running, replies);
    Connection *connection = &running->connection;
    Pb__Reply *reply;

    connection_read(connection);
    while (frame_ready(&connection->in) && connection_receive(connection, false, &reply) > 0) {
        if (reply->body_case == PB__REPLY__BODY_EVENT) {
            callbacks_report_each(phase, running->job, callbacks_event(phase, PHASE_OK),
                                  reply->event, &running->seq);
        } else if (reply->body_case == PB__REPLY__BODY_REFUSAL) {
            running->step = reply->refusal->step;
            fault_set(&connection->fault, EINVAL, "%s", reply->refusal->cause);
        } else if (reply->body_case == PB__REPLY__BODY_IDLE) {
            Pb__Idle idle = *reply->idle; /* the connection ends with the job */
            phase_event event = callbacks_event(phase, PHASE_OK);
            event.details = &idle;
            callbacks_finish(phase, running->job, event);
            return;
        }
    }
    if (connection->fault.number)
        fail(phase, running);
}

static void start(phase_t *phase, Job *job) {
    Running *running = job->state;
    Connection *connection = &running->connection;

    running->replies = (Source){connection->fd, take_replies};
    if (!connection->fault.number && source_add(phase, &running->replies) < 0)
        fault_system(&connection->fault, errno, "cannot watch the connection");
    if (connection->fault.number)
        fail(phase, running);
}

static void release(phase_t *phase, Job *job) {
    Running *running = job->state;

    source_remove(phase, &running->replies);
    connection_close(&running->connection);
}

phase_id phase_run_plan(phase_t *phase, const phase_plan *plan, phase_callback *each,
                        void *context) {
    static const Handler handler = {.start = start, .release = release};
    Job *job = job_start_local(phase, each, context);
    Running *running = job_handle(phase, job, &handler, sizeof(*running));

    if (running) {
        running->job = job;
        running->replies.fd = -1;
        connection_open(&running->connection, phase->flags & PHASE_NO_START ? 0 : CONNECTION_START);
        send_plan(running, plan);
    }
    return job_id(job);
}
