/* What a handle that rides through a restart remembers of each job, to send it again. */
#include <endian.h>
#include <sys/random.h>

#include "lib/loop/handle.h"

/* Those that take no effect twice, and hold nothing that ends with the daemon. */
static bool can_be_repeated(const Pb__Job *spec) {
    switch (spec->kind_case) {
    case PB__JOB__KIND_TIMER:
    case PB__JOB__KIND_IMMEDIATE:
    case PB__JOB__KIND_IDLE:
    case PB__JOB__KIND_PREPARE:
    case PB__JOB__KIND_FRAME:
    case PB__JOB__KIND_READ:
    case PB__JOB__KIND_STAT:
    case PB__JOB__KIND_WATCH:
    case PB__JOB__KIND_LISTEN:
    case PB__JOB__KIND_PID:
    case PB__JOB__KIND_SIGNAL:
    case PB__JOB__KIND_ON:
    case PB__JOB__KIND_OBSERVE:
    case PB__JOB__KIND_AWAIT:
    case PB__JOB__KIND_LIST_JOBS:
    case PB__JOB__KIND_HISTORY:
    case PB__JOB__KIND_WORK:
    case PB__JOB__KIND_SETTLE:
        return true;
    case PB__JOB__KIND_PUT:
        return spec->put->token.len > 0;
    case PB__JOB__KIND_EXEC:
        return spec->exec->put && *spec->exec->name;
    case PB__JOB__KIND_QUEUE:
        return !spec->queue->remove;
    case PB__JOB__KIND_CONNECT:
        return spec->connect->count == 1; /* it only probes */
    case PB__JOB__KIND_MANAGE:
        return spec->manage->action == PB__ACTION__ACTION_SHOW;
    default:
        return false;
    }
}

/* It begins with the time, so that the daemon adds each to the end of its table. */
static int add_token(Pb__Put *put, Arena *arena) {
    uint64_t token[2] = {htobe64(clock_read(CLOCK_REALTIME))};

    if (getrandom(&token[1], sizeof(token[1]), 0) < 0)
        return -errno;
    put->token = bytes_copy(arena, bytes_of(token, sizeof(token)));
    return put->token.data ? 0 : -ENOMEM;
}

/* The draft is a copy, so the one in the outbox can still be sent in bulk. */
static int save(phase_t *phase, Draft draft) {
    Job *job = table_find(&phase->table, draft.id);
    Pb__Job *spec = outbox_describe(&phase->outbox, &draft);

    if (!job || !spec)
        return 0;
    int r = spec->kind_case == PB__JOB__KIND_PUT ? add_token(spec->put, &phase->outbox.arena) : 0;
    if (r < 0 || !can_be_repeated(spec))
        return r;
    Saved *saved = job->saved = calloc(1, sizeof(*saved));
    if (!saved)
        return -ENOMEM;
    spec->id = draft.id;
    spec->payloads = bytes_of(draft.payload, draft.payload_size);
    saved->caller = bytes_copy(&saved->arena, bytes_of_buffer(&phase->sent_caller));
    ProtobufCBinaryData packed = message_pack(&spec->base, &phase->outbox.arena);
    if (!packed.data || saved->arena.failed ||
        message_unpack(packed, &pb__job__descriptor, &saved->arena, &saved->spec) < 0) {
        saved_free(job);
        return -ENOMEM;
    }
    return 0;
}

static int note_caller(phase_t *phase, Pb__Caller caller) {
    caller.n_environment = 0;
    caller.process = NULL;
    buffer_clear(&phase->sent_caller);
    return frame_put(&phase->sent_caller, &REQUEST(CALLER, caller, &caller)->base);
}

void saved_add_drafts(phase_t *phase) {
    Outbox *outbox = &phase->outbox;

    phase->has_caller = false;
    for (size_t i = 0; i < outbox_count(outbox) && !outbox->out_of_memory; i++) {
        const Draft *draft = outbox_draft(outbox, i);
        bool is_job = draft->type == DRAFT_JOB || draft->type == DRAFT_AFTER ||
                      draft->type == DRAFT_IMMEDIATE;
        if (draft->type == DRAFT_CALLER)
            outbox->out_of_memory |= note_caller(phase, *draft->caller) < 0;
        else if (is_job && handle_rides(phase))
            outbox->out_of_memory |= save(phase, *draft) < 0;
    }
}

void saved_advance(Saved *saved, const Pb__Event *sent) {
    Pb__Job *spec = saved->spec;
    ProtobufCMessage *kind = &spec->timer->base; /* a union */
    const Field *count = field_named(kind, "count");

    if (count && *(const uint32_t *)field_value(kind, count, 0) > 1)
        field_set(kind, count, &(uint32_t){*(const uint32_t *)field_value(kind, count, 0) - 1});
    if (spec->kind_case == PB__JOB__KIND_LIST_JOBS && sent->n_records > 0)
        spec->list_jobs->after = sent->records[sent->n_records - 1]->id;
    if (spec->kind_case != PB__JOB__KIND_TIMER)
        return;
    if (spec->timer->when_case == PB__TIMER__WHEN_EVERY_NS)
        spec->timer_from += (1 + sent->missed) * spec->timer->every_ns;
    else
        spec->timer_from = clock_read(CLOCK_BOOTTIME);
}

void saved_free(Job *job) {
    if (job->saved)
        arena_free(&job->saved->arena);
    free(job->saved);
    job->saved = NULL;
}
