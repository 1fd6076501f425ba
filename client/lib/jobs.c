/* Starting and changing jobs of any kind. */
#include "lib/handle.h"
#include "proto/limits.h"

static Record *record_new(phase_t *phase, phase_callback *then, void *context) {
    if (handle_error(phase))
        return NULL;
    Record *record = table_add(&phase->table, phase->last_id + 1);
    if (!record) {
        fault_system(&phase->connection.fault, ENOMEM, "cannot start a job");
        return NULL;
    }
    phase->last_id++;
    phase->referenced++;
    record->then = then;
    record->context = context;
    return record;
}

static Record *record_find(phase_t *phase, phase_id id) {
    return phase ? table_find(&phase->table, id) : NULL;
}

static inline Record *start_draft(phase_t *phase, Draft draft, phase_callback *then,
                                  void *context) {
    Record *record = record_new(phase, then, context);
    if (!record)
        return NULL;
    record->draft = (uint32_t)outbox_count(&phase->outbox);
    draft.id = record->id;
    outbox_add(&phase->outbox, draft);
    handle_update_fd(phase);
    return record;
}

Record *job_start(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                  phase_callback *then, void *context) {
    Pb__Job job = PB__JOB__INIT;

    if (handle_error(phase))
        return NULL;
    job.kind_case = which;
    if (which == PB__JOB__KIND_TIMER)
        job.timer_from = outbox_note_call(&phase->outbox, &phase->connection);
    job.timer = outbox_copy(&phase->outbox, kind, kind->descriptor->sizeof_message); /* a union */
    Draft draft = {.type = DRAFT_JOB, .job = outbox_copy(&phase->outbox, &job, sizeof(job))};
    return start_draft(phase, draft, then, context);
}

phase_id job_start_effect(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                          phase_callback *then, void *context) {
    Record *record = job_start(phase, which, kind, then, context);
    if (record)
        record->has_effect = true;
    return job_id(record);
}

ProtobufCBinaryData job_bytes(phase_t *phase, const void *bytes, size_t size, size_t limit) {
    size = MIN(size, limit + 1);
    void *copy = bytes && !handle_error(phase) ? outbox_copy(&phase->outbox, bytes, size) : NULL;
    return bytes_of(copy, copy ? size : 0);
}

char *job_text(phase_t *phase, const char *text) {
    size_t length = text ? MIN(strlen(text), LIMIT_NAME + 1) : 0;
    char *copy = (char *)job_bytes(phase, text, length + 1, length).data;
    if (!copy)
        return "";
    copy[length] = '\0';
    return copy;
}

ProtobufCBinaryData *job_strings(phase_t *phase, const char *const strings[], size_t *ret_count) {
    size_t count = 0;
    while (strings && strings[count])
        count++;

    ProtobufCBinaryData *copies = outbox_alloc(&phase->outbox, count * sizeof(*copies));
    for (size_t i = 0; copies && i < count; i++)
        copies[i] = job_bytes(phase, strings[i], strlen(strings[i]), LIMIT_ARGV);
    *ret_count = copies ? count : 0;
    return copies;
}

/* ---- Timers and their kin ---- */

phase_id phase_after(phase_t *phase, int64_t delay, phase_callback *then, void *context) {
    if (handle_error(phase))
        return 0;
    uint64_t now = outbox_note_call(&phase->outbox, &phase->connection);
    Draft draft = {.type = DRAFT_AFTER, .delay = (uint64_t)delay, .called = now};
    return job_id(start_draft(phase, draft, then, context));
}

phase_id phase_every(phase_t *phase, int64_t period, phase_callback *then, void *context) {
    Pb__Timer timer = PB__TIMER__INIT;
    timer.when_case = PB__TIMER__WHEN_EVERY_NS;
    timer.every_ns = (uint64_t)period;
    return job_id(job_start(phase, PB__JOB__KIND_TIMER, &timer.base, then, context));
}

phase_id phase_immediate(phase_t *phase, phase_callback *then, void *context) {
    return job_id(start_draft(phase, (Draft){.type = DRAFT_IMMEDIATE}, then, context));
}

phase_id phase_idle(phase_t *phase, phase_callback *then, void *context) {
    Pb__Empty idle = PB__EMPTY__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_IDLE, &idle.base, then, context));
}

phase_id phase_prepare(phase_t *phase, phase_callback *then, void *context) {
    Pb__Empty prepare = PB__EMPTY__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_PREPARE, &prepare.base, then, context));
}

phase_id phase_frame(phase_t *phase, phase_callback *then, void *context) {
    Pb__Frame frame = PB__FRAME__INIT;
    return job_id(job_start(phase, PB__JOB__KIND_FRAME, &frame.base, then, context));
}

static phase_id start_local(phase_t *phase, bool tick, phase_callback *then, void *context) {
    Record *record = record_new(phase, then, context);
    if (!record)
        return 0;
    record->local = true;
    Drain *drain = phase->calling ? &phase->drain : &phase->outside;
    list_append(tick ? &drain->ticks : &drain->microtasks, &record->in_drain);
    handle_update_fd(phase);
    return record->id;
}

phase_id phase_tick(phase_t *phase, phase_callback *then, void *context) {
    return start_local(phase, true, then, context);
}

phase_id phase_microtask(phase_t *phase, phase_callback *then, void *context) {
    return start_local(phase, false, then, context);
}

/* ---- Any job that has not ended ---- */

void phase_catch(phase_t *phase, phase_id job, phase_callback *callback) {
    Record *record = record_find(phase, job);
    if (record)
        record->on_failure = callback;
}

void phase_finally(phase_t *phase, phase_id job, phase_callback *callback) {
    Record *record = record_find(phase, job);
    if (record)
        record->finally = callback;
}

/* The last event comes from the daemon even for a tick, which puts it in its place in `close`. */
void phase_cancel(phase_t *phase, phase_id job) {
    Record *record = record_find(phase, job);
    if (!record || record->cancelled || record->irrevocable)
        return;
    record->cancelled = true;
    list_remove(&record->in_drain);
    outbox_add(&phase->outbox,
               (Draft){.type = record->has_effect ? DRAFT_CANCEL : DRAFT_WITHHOLD, .id = job});
    handle_update_fd(phase);
}

static void set_unref(phase_t *phase, phase_id job, bool unref) {
    Record *record = record_find(phase, job);
    if (!record || record->unref == unref)
        return;
    record->unref = unref;
    phase->referenced = unref ? phase->referenced - 1 : phase->referenced + 1;
}

void phase_unref(phase_t *phase, phase_id job) {
    set_unref(phase, job, true);
}

void phase_ref(phase_t *phase, phase_id job) {
    set_unref(phase, job, false);
}

/* ---- A job that was just started ---- */

static int find_draft(phase_t *phase, phase_id id, Draft **ret) {
    int r = handle_error(phase);
    if (r < 0)
        return r;
    if (phase->outbox.out_of_memory)
        return -ENOMEM;

    Record *record = table_find(&phase->table, id);
    if (!record || id <= phase->last_sent_id)
        return -EALREADY;
    if (record->local)
        return -EINVAL;
    *ret = outbox_draft(&phase->outbox, record->draft);
    return 0;
}

int job_unsent(phase_t *phase, phase_id id, Pb__Job **ret) {
    Draft *draft;
    int r = find_draft(phase, id, &draft);
    if (r != 0)
        return r;
    *ret = outbox_describe(&phase->outbox, draft);
    return *ret ? 0 : -ENOMEM;
}

int job_unsent_of_kind(phase_t *phase, phase_id id, Pb__Job__KindCase kind, Pb__Job **ret) {
    int r = job_unsent(phase, id, ret);
    return r == 0 && (*ret)->kind_case != kind ? -EINVAL : r;
}

void job_attach(phase_t *phase, phase_id id, FdList *fd_list) {
    Pb__Job *spec;
    if (job_unsent(phase, id, &spec) != 0) {
        fd_list_free(fd_list);
        return;
    }
    spec->descriptors = fd_list->count;
    fd_lists_push(&phase->outbox.fd_lists, fd_list);
}

int phase_set_payload(phase_t *phase, phase_id job, const void *payload, size_t size) {
    Draft *draft;
    int r = size > LIMIT_PAYLOAD ? -EMSGSIZE : find_draft(phase, job, &draft);
    if (r != 0)
        return r;
    ProtobufCBinaryData copy = job_bytes(phase, payload, size, LIMIT_PAYLOAD);
    draft->payload = copy.data;
    draft->payload_size = (uint32_t)copy.len;
    return 0;
}

int phase_set_timeout(phase_t *phase, phase_id job, int64_t timeout) {
    Pb__Job *spec;
    int r = job_unsent(phase, job, &spec);
    if (r != 0)
        return r;
    if (spec->kind_case == PB__JOB__KIND_SETTLE)
        return -EINVAL;
    spec->timeout_from = outbox_note_call(&phase->outbox, &phase->connection);
    spec->has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
    spec->timeout_ns = (uint64_t)timeout;
    return 0;
}

int job_set(phase_t *phase, phase_id job, const char *name, const void *value, size_t size) {
    Pb__Job *spec;
    int r = job_unsent(phase, job, &spec);
    if (r != 0)
        return r;

    ProtobufCMessage *kind = &spec->timer->base; /* a union */
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(kind->descriptor, name);
    if (!field)
        return -EINVAL;
    memcpy((char *)kind + field->offset, value, size);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        memcpy((char *)kind + field->quantifier_offset, &field->id, sizeof(field->id));
    return 0;
}

int phase_set_count(phase_t *phase, phase_id job, uint32_t firings) {
    return job_set(phase, job, "count", &firings, sizeof(firings));
}

int phase_set_offset(phase_t *phase, phase_id job, uint64_t offset) {
    return job_set(phase, job, "offset", &offset, sizeof(offset));
}

int phase_set_length(phase_t *phase, phase_id job, uint64_t length) {
    return job_set(phase, job, "length", &length, sizeof(length));
}

int phase_set_recursive(phase_t *phase, phase_id job) {
    protobuf_c_boolean recursive = true;
    return job_set(phase, job, "recursive", &recursive, sizeof(recursive));
}

int phase_set_debounce(phase_t *phase, phase_id job, int64_t quiet) {
    return job_set(phase, job, "debounce_ns", &quiet, sizeof(quiet));
}
