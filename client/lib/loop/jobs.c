/* Starting and changing jobs of any kind. */
#include "lib/loop/handle.h"

static Job *job_new(phase_t *phase, phase_callback *then, void *context) {
    if (handle_error(phase))
        return NULL;
    Job *job = table_add(&phase->table, phase->last_id + 1);
    if (!job) {
        fault_system(&phase->connection.fault, ENOMEM, "cannot start a job");
        return NULL;
    }
    phase->last_id++;
    phase->referenced++;
    job->then = then;
    job->context = context;
    return job;
}

static Job *job_find(phase_t *phase, phase_id id) {
    return phase ? table_find(&phase->table, id) : NULL;
}

static inline Job *start_draft(phase_t *phase, Draft draft, phase_callback *then, void *context) {
    Job *job = job_new(phase, then, context);
    if (!job)
        return NULL;
    job->draft = (uint32_t)outbox_count(&phase->outbox);
    draft.id = job->id;
    outbox_add(&phase->outbox, draft);
    handle_update_fd(phase);
    return job;
}

Job *job_start(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
               phase_callback *then, void *context) {
    Pb__Job spec = PB__JOB__INIT;

    if (handle_error(phase))
        return NULL;
    spec.kind_case = which;
    if (which == PB__JOB__KIND_TIMER)
        spec.timer_from = outbox_note_call(&phase->outbox);
    spec.timer = outbox_copy(&phase->outbox, kind, kind->descriptor->sizeof_message); /* a union */
    Draft draft = {.type = DRAFT_JOB, .job = outbox_copy(&phase->outbox, &spec, sizeof(spec))};
    return start_draft(phase, draft, then, context);
}

phase_id job_start_effect(phase_t *phase, Pb__Job__KindCase which, const ProtobufCMessage *kind,
                          phase_callback *then, void *context) {
    Job *job = job_start(phase, which, kind, then, context);
    if (job)
        job->has_effect = true;
    return job_id(job);
}

void *job_handle(phase_t *phase, Job *job, const Handler *handler, size_t state_size) {
    if (!job)
        return NULL;
    job->state = calloc(1, state_size);
    if (job->state)
        job->handler = handler;
    else
        fault_system(&phase->connection.fault, ENOMEM, "cannot start a job");
    return job->state;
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

/* ---- Those that need no description ---- */

phase_id phase_after(phase_t *phase, int64_t delay, phase_callback *then, void *context) {
    if (handle_error(phase))
        return 0;
    uint64_t now = outbox_note_call(&phase->outbox);
    Draft draft = {.type = DRAFT_AFTER, .delay = (uint64_t)delay, .called = now};
    return job_id(start_draft(phase, draft, then, context));
}

phase_id phase_immediate(phase_t *phase, phase_callback *then, void *context) {
    return job_id(start_draft(phase, (Draft){.type = DRAFT_IMMEDIATE}, then, context));
}

static Job *start_local(phase_t *phase, bool tick, phase_callback *then, void *context) {
    Job *job = job_new(phase, then, context);
    if (!job)
        return NULL;
    job->local = true;
    Drain *drain = phase->calling ? &phase->drain : &phase->outside;
    list_append(tick ? &drain->ticks : &drain->microtasks, &job->in_drain);
    handle_update_fd(phase);
    return job;
}

Job *job_start_local(phase_t *phase, phase_callback *then, void *context) {
    return start_local(phase, true, then, context);
}

phase_id phase_tick(phase_t *phase, phase_callback *then, void *context) {
    return job_id(start_local(phase, true, then, context));
}

phase_id phase_microtask(phase_t *phase, phase_callback *then, void *context) {
    return job_id(start_local(phase, false, then, context));
}

/* ---- Any job that has not ended ---- */

void phase_catch(phase_t *phase, phase_id id, phase_callback *callback) {
    Job *job = job_find(phase, id);
    if (job)
        job->on_failure = callback;
}

void phase_finally(phase_t *phase, phase_id id, phase_callback *callback) {
    Job *job = job_find(phase, id);
    if (job)
        job->finally = callback;
}

/* The last event comes from the daemon even for a tick, which puts it in its place in `close`. */
void phase_cancel(phase_t *phase, phase_id id) {
    Job *job = job_find(phase, id);
    if (!job || job->cancelled || job->irrevocable)
        return;
    job->cancelled = true;
    list_remove(&job->in_drain);
    outbox_add(&phase->outbox,
               (Draft){.type = job->has_effect ? DRAFT_CANCEL : DRAFT_WITHHOLD, .id = id});
    handle_update_fd(phase);
}

static void set_unref(phase_t *phase, phase_id id, bool unref) {
    Job *job = job_find(phase, id);
    if (!job || job->unref == unref)
        return;
    job->unref = unref;
    phase->referenced = unref ? phase->referenced - 1 : phase->referenced + 1;
}

void phase_unref(phase_t *phase, phase_id id) {
    set_unref(phase, id, true);
}

void phase_ref(phase_t *phase, phase_id id) {
    set_unref(phase, id, false);
}

/* ---- A job that was just started ---- */

static int find_draft(phase_t *phase, phase_id id, Draft **ret) {
    int r = handle_error(phase);
    if (r < 0)
        return r;
    if (phase->outbox.out_of_memory)
        return -ENOMEM;

    Job *job = table_find(&phase->table, id);
    if (!job || id <= phase->last_sent_id)
        return -EALREADY;
    if (job->local)
        return -EINVAL;
    *ret = outbox_draft(&phase->outbox, job->draft);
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

int job_unsent_exec_or_put(phase_t *phase, phase_id id, Pb__Job **ret) {
    int r = job_unsent(phase, id, ret);
    if (r != 0)
        return r;
    Pb__Job__KindCase kind = (*ret)->kind_case;
    return kind == PB__JOB__KIND_EXEC || kind == PB__JOB__KIND_PUT ? 0 : -EINVAL;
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

int phase_set_payload(phase_t *phase, phase_id id, const void *payload, size_t size) {
    Draft *draft;
    int r = size > LIMIT_PAYLOAD ? -EMSGSIZE : find_draft(phase, id, &draft);
    if (r != 0)
        return r;
    ProtobufCBinaryData copy = job_bytes(phase, payload, size, LIMIT_PAYLOAD);
    draft->payload = copy.data;
    draft->payload_size = (uint32_t)copy.len;
    return 0;
}

int phase_set_timeout(phase_t *phase, phase_id id, int64_t timeout) {
    Pb__Job *spec;
    int r = job_unsent(phase, id, &spec);
    if (r != 0)
        return r;
    if (spec->kind_case == PB__JOB__KIND_SETTLE)
        return -EINVAL;
    spec->timeout_from = outbox_note_call(&phase->outbox);
    spec->has_timeout_case = PB__JOB__HAS_TIMEOUT_TIMEOUT_NS;
    spec->timeout_ns = (uint64_t)timeout;
    return 0;
}

int job_set(phase_t *phase, phase_id id, const char *name, const void *value) {
    Pb__Job *spec;
    int r = job_unsent(phase, id, &spec);
    if (r != 0)
        return r;

    ProtobufCMessage *kind = &spec->timer->base; /* a union */
    const Field *field = field_named(kind, name);
    if (!field)
        return -EINVAL;
    field_set(kind, field, value);
    return 0;
}

int phase_set_count(phase_t *phase, phase_id id, uint32_t firings) {
    return job_set(phase, id, "count", &firings);
}
