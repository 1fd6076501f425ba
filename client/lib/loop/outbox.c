#include "lib/loop/outbox.h"

#include "proto/limits.h"

#define CALL_RESOLUTION (500 * NS_PER_US)

enum {
    LONGEST_RUN = 256, /* the daemon keeps a description until the last of its jobs has ended */
    LARGEST_RUN = 64 << 10,    /* of payloads */
    SEND_AHEAD_SIZE = 64 << 10 /* lets the daemon unpack a large submission while we pack it */
};

bool outbox_add(Outbox *outbox, Draft draft) {
    outbox->out_of_memory |= buffer_append(&outbox->drafts, &draft, sizeof(draft)) < 0;
    return !outbox->out_of_memory;
}

void *outbox_alloc(Outbox *outbox, size_t size) {
    void *memory = arena_alloc(&outbox->arena, size);
    outbox->out_of_memory |= !memory;
    return memory;
}

void *outbox_copy(Outbox *outbox, const void *bytes, size_t size) {
    void *copy = arena_copy(&outbox->arena, bytes, size);
    outbox->out_of_memory |= !copy;
    return copy;
}

Pb__Job *outbox_describe(Outbox *outbox, Draft *draft) {
    if (draft->type == DRAFT_JOB)
        return draft->job;

    Pb__Job job = PB__JOB__INIT;
    if (draft->type == DRAFT_AFTER) {
        Pb__Timer timer = PB__TIMER__INIT;
        timer.when_case = PB__TIMER__WHEN_AFTER_NS;
        timer.after_ns = draft->delay;
        job.timer_from = draft->called;
        job.kind_case = PB__JOB__KIND_TIMER;
        job.timer = outbox_copy(outbox, &timer, sizeof(timer));
    } else {
        job.kind_case = PB__JOB__KIND_IMMEDIATE;
        job.immediate = outbox_copy(outbox, &(Pb__Empty)PB__EMPTY__INIT, sizeof(Pb__Empty));
    }
    Pb__Job *copy = outbox_copy(outbox, &job, sizeof(job));
    if (outbox->out_of_memory)
        return NULL;
    draft->type = DRAFT_JOB;
    return draft->job = copy;
}

/* The delays of a run count from its first call. */
static uint64_t delay_in_run(const Draft *first, const Draft *draft) {
    return draft->delay + (draft->called - first->called);
}

/* An invalid delay goes alone, so that it fails no other job. */
static bool continues_run(const Draft *first, const Draft *next) {
    if (next->type != first->type)
        return false;
    if (first->type == DRAFT_CANCEL || first->type == DRAFT_WITHHOLD)
        return true;
    return next->id == next[-1].id + 1 && next->payload_size == first->payload_size &&
           (size_t)(next - first) * first->payload_size < LARGEST_RUN &&
           MAX(first->delay, next->delay) <= LIMIT_DURATION && next->called >= first->called &&
           delay_in_run(first, next) <= LIMIT_DURATION;
}

static void send_cancels(Connection *connection, const Draft *run, size_t count) {
    Pb__Job job = PB__JOB__INIT;
    Pb__Cancel cancel = PB__CANCEL__INIT;
    uint64_t ids[LONGEST_RUN];

    for (size_t i = 0; i < count; i++)
        ids[i] = run[i].id;
    cancel.ids = ids;
    cancel.n_ids = count;
    cancel.withheld = run->type == DRAFT_WITHHOLD;
    job.kind_case = PB__JOB__KIND_CANCEL;
    job.cancel = &cancel;
    connection_queue(connection, REQUEST(JOB, job, &job));
}

static void send_copies(Outbox *outbox, Connection *connection, const Draft *run, size_t count) {
    Pb__Job job = PB__JOB__INIT;
    Pb__Timer timer = PB__TIMER__INIT;
    Pb__Empty immediate = PB__EMPTY__INIT;
    uint64_t delays[LONGEST_RUN];

    for (size_t i = 0; i < count; i++) {
        delays[i] = delay_in_run(run, run + i);
        if (buffer_append(&outbox->payloads, run[i].payload, run[i].payload_size) < 0)
            outbox->out_of_memory = true;
    }
    job.id = run->id;
    job.copies = (uint32_t)count;
    job.payloads = bytes_of(buffer_data(&outbox->payloads), buffer_size(&outbox->payloads));
    if (run->type == DRAFT_AFTER) {
        timer.delays_ns = delays;
        timer.n_delays_ns = count;
        job.timer_from = run->called;
        job.kind_case = PB__JOB__KIND_TIMER;
        job.timer = &timer;
    } else {
        job.kind_case = PB__JOB__KIND_IMMEDIATE;
        job.immediate = &immediate;
    }
    connection_queue(connection, REQUEST(JOB, job, &job));
    buffer_clear(&outbox->payloads);
}

/* One that is too large goes alone, so that it fails no other job. */
static bool is_plain_emit(const Draft *draft) {
    return draft->type == DRAFT_JOB && draft->job->kind_case == PB__JOB__KIND_EMIT &&
           draft->payload_size == 0 && !draft->job->has_timeout_case &&
           draft->job->emit->data.len <= LIMIT_EVENT_DATA;
}

static bool emits_join(const Draft *first, const Draft *next) {
    return is_plain_emit(first) && is_plain_emit(next) && next->id == next[-1].id + 1 &&
           strcmp(first->job->emit->event, next->job->emit->event) == 0;
}

/* Sends the emits of one event that come first, and returns how many they are. */
static size_t send_emits(Connection *connection, const Draft *run, size_t left) {
    Pb__Job job = PB__JOB__INIT;
    Pb__Emit all = PB__EMIT__INIT;
    ProtobufCBinaryData each[LONGEST_RUN];

    all.event = run->job->emit->event;
    all.each = each;
    size_t size = 0;
    do {
        each[all.n_each] = run[all.n_each].job->emit->data;
        size += each[all.n_each++].len;
    } while (all.n_each < MIN(left, LONGEST_RUN) && size < LARGEST_RUN &&
             emits_join(run, run + all.n_each));
    job.id = run->id;
    job.copies = (uint32_t)all.n_each;
    job.kind_case = PB__JOB__KIND_EMIT;
    job.emit = &all;
    connection_queue(connection, REQUEST(JOB, job, &job));
    return all.n_each;
}

/* Queues one request, and returns how many drafts it covers. */
static size_t send_next(Outbox *outbox, Connection *connection, const Draft *first, size_t left) {
    if (first->type == DRAFT_REFUSED && first->job->descriptors)
        fd_list_free(fd_lists_pop(&outbox->fd_lists));
    if (first->type == DRAFT_SKIPPED || first->type == DRAFT_REFUSED)
        return 1;
    if (first->type == DRAFT_CALLER) {
        connection_queue(connection, REQUEST(CALLER, caller, first->caller));
        return 1;
    }
    if (left > 1 && emits_join(first, first + 1))
        return send_emits(connection, first, left);
    if (first->type == DRAFT_JOB) {
        first->job->id = first->id;
        first->job->payloads = bytes_of(first->payload, first->payload_size);
        if (first->job->descriptors)
            connection_attach(connection, fd_lists_pop(&outbox->fd_lists));
        connection_queue(connection, REQUEST(JOB, job, first->job));
        return 1;
    }

    size_t count = 1;
    while (count < MIN(left, LONGEST_RUN) && continues_run(first, first + count))
        count++;
    if (first->type == DRAFT_AFTER || first->type == DRAFT_IMMEDIATE)
        send_copies(outbox, connection, first, count);
    else
        send_cancels(connection, first, count);
    return count;
}

/* The result is on the daemon's clock. */
static uint64_t round_up_call(const Outbox *outbox, const Connection *connection, uint64_t called) {
    if (called > 0 && called <= outbox->last_call)
        called += (outbox->last_call - called) % CALL_RESOLUTION;
    return connection_time(connection, called);
}

/* Timers that are set in one go fire in the order of their delays, however short those are. */
static void round_up_calls(Outbox *outbox, const Connection *connection) {
    for (size_t i = 0, count = outbox_count(outbox); i < count; i++) {
        Draft *draft = outbox_draft(outbox, i);
        if (draft->type == DRAFT_AFTER) {
            draft->called = round_up_call(outbox, connection, draft->called);
        } else if (draft->type == DRAFT_JOB) {
            draft->job->timer_from = round_up_call(outbox, connection, draft->job->timer_from);
            draft->job->timeout_from = round_up_call(outbox, connection, draft->job->timeout_from);
        }
    }
}

void outbox_send(Outbox *outbox, Connection *connection, bool answer) {
    Pb__Submit submit = PB__SUBMIT__INIT;
    size_t count = outbox_count(outbox), unsent = 0;

    if (outbox->last_call && !outbox->out_of_memory)
        round_up_calls(outbox, connection);
    outbox->last_call = 0;
    for (size_t i = 0; i < count && !outbox->out_of_memory;) {
        i += send_next(outbox, connection, outbox_draft(outbox, i), count - i);
        if (buffer_size(&connection->out) > unsent + SEND_AHEAD_SIZE) {
            connection_flush(connection, false);
            unsent = buffer_size(&connection->out);
        }
    }
    if (outbox->out_of_memory && !connection->fault.number)
        fault_system(&connection->fault, ENOMEM, "cannot submit the jobs");

    submit.answer = answer;
    connection_queue(connection, REQUEST(SUBMIT, submit, &submit));
    buffer_clear(&outbox->drafts);
    arena_reset(&outbox->arena);
}

void outbox_free(Outbox *outbox) {
    buffer_free(&outbox->drafts);
    buffer_free(&outbox->payloads);
    fd_lists_clear(&outbox->fd_lists);
    arena_free(&outbox->arena);
}
