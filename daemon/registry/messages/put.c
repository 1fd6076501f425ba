/* From a Put to bundles. */
#include <inttypes.h>

#include "registry/messages/message.h"
#include "registry/registry.h"

/* Without what concerns only this call. */
static ProtobufCBinaryData pack_policies(const Pb__Put *put, Arena *arena) {
    Pb__Job spec = PB__JOB__INIT;
    Pb__Put policies = *put;

    policies.queue = (char *)queue_name_or_default(put->queue);
    policies.n_messages = 0;
    policies.delay_ns = 0;
    policies.replace = false;
    spec.kind_case = PB__JOB__KIND_PUT;
    spec.put = &policies;
    return message_pack(&spec.base, arena);
}

/* Puts in a row mostly have the same policies, and then share the row that holds them. */
static Template *template_for(JobQueue *queue, const Pb__Put *put) {
    Template **latest = &queue->mailbox.template, *made;
    Arena scratch = {0};
    ProtobufCBinaryData packed = pack_policies(put, &scratch), none = bytes_of("", 0);

    bool found = packed.data && *latest && bytes_equal((*latest)->packed, packed);
    if (packed.data && !found &&
        template_get(queue->registry, queue->registry->last_id + 1, packed, none, none, &made) ==
            0) {
        template_drop(*latest);
        *latest = made;
        found = true;
    }
    arena_free(&scratch);
    return found ? *latest : NULL;
}

/* Adds a bundle with the next messages, and returns how many it took: 0 if memory runs out. */
static size_t add_bundle(const Putting *putting, const Pb__Put *put) {
    const ProtobufCBinaryData *data = put->messages + putting->count;
    size_t left = put->n_messages - putting->count;
    Pb__Standing standing = PB__STANDING__INIT;
    Buffer input = {0};
    size_t count = 0;
    int r;

    do
        r = bundle_append_data(&input, data[count++]);
    while (r == 0 && count < MIN(left, BUNDLE_MESSAGES) &&
           buffer_size(&input) + data[count].len <= BUNDLE_BYTES);
    Entry *entry =
        r == 0 ? entry_new(putting->template, putting->first_id + putting->count + count - 1,
                           bytes_of(buffer_data(&input), buffer_size(&input)))
               : NULL;
    buffer_free(&input);

    standing.state = put->delay_ns ? PB__STATE__STATE_WAITING : PB__STATE__STATE_QUEUED;
    standing.not_before_at = put->delay_ns ? putting->now + put->delay_ns : 0;
    Bundle *bundle = entry ? bundle_new(entry->input, &standing) : NULL;
    if (bundle) {
        bundle_attach(bundle, entry);
        entry->progress.replaces = putting->replaces;
    }
    bool active = bundle && entry_activate(entry) == 0;
    if (active) {
        entry->progress.added_at = putting->now;
        entry_save(entry, SAVE_NOW);
    }
    entry_drop(entry);
    return active ? count : 0;
}

static int out_of_memory(Fault *fault) {
    return fault_system(fault, ENOMEM, "cannot add the messages");
}

static int add_bundles(Registry *registry, const Pb__Put *put, Putting *putting, Fault *fault) {
    for (TimeSlice slice = {0}; putting->count < put->n_messages;) {
        if (putting->count > 0 && !time_slice_has_time(&slice))
            return OPERATION_GOES_ON;
        size_t count = add_bundle(putting, put);
        putting->count += count;
        if (count > 0)
            continue;
        while (putting->count > 0)
            entry_remove(entry_by_id(registry, putting->first_id + --putting->count));
        return out_of_memory(fault);
    }
    return 0;
}

static int check_room(Registry *registry, const Pb__Put *put, Fault *fault) {
    size_t size = registry->live_data;

    for (size_t i = 0; i < put->n_messages; i++)
        size += put->messages[i].len;
    if (registry->live_messages + put->n_messages > LIMIT_LIVE_MESSAGES || size > LIMIT_LIVE_DATA)
        return fault_set(fault, EDQUOT,
                         "the limit of %u messages that have not ended, or of %zu MiB of their "
                         "data, is reached",
                         LIMIT_LIVE_MESSAGES, LIMIT_LIVE_DATA / MIB);
    return queue_check_room(registry, queue_name_or_default(put->queue), fault);
}

/* A delay counts from each put, so only `replace` heeds it: else no put could be repeated. */
static bool is_same_message(const Entry *holder, const Pb__Put *put) {
    const Message *message = entry_message(holder, 0);
    Arena scratch = {0};

    if (!message || (put->replace && (put->delay_ns || message->standing.not_before_at)))
        return false;
    bool same = bytes_equal(message->data, put->messages[0]) &&
                bytes_equal(holder->template->packed, pack_policies(put, &scratch));
    arena_free(&scratch);
    return same;
}

int messages_put(Registry *registry, const Pb__Put *put, Putting *putting, Fault *fault) {
    if (putting->template)
        return add_bundles(registry, put, putting, fault);
    if (check_room(registry, put, fault) < 0)
        return -fault->number;
    JobQueue *queue = queue_get(registry, queue_name_or_default(put->queue));
    if (queue && put->n_messages == 0)
        return 0;

    /* A template is known by an id, so it is made only when a job will take that id. */
    const Entry *holder = *put->name ? commits_find(registry, put->name) : NULL;
    if (holder && entry_has_ended(holder))
        holder = NULL;
    if (holder && is_same_message(holder, put)) {
        putting->first_id = holder->id;
        return 0;
    }
    if (holder && !(holder->bundle && put->replace))
        return fault_set(fault, EEXIST,
                         "the name \"%s\" belongs to job %" PRIu64 ", which has not ended%s",
                         put->name, holder->id,
                         holder->bundle ? "; --replace cancels that job" : " and is not a message");

    *putting = (Putting){.template = queue ? template_for(queue, put) : NULL,
                         .first_id = registry->last_id + 1,
                         .now = clock_read(CLOCK_REALTIME),
                         .replaces = holder ? holder->id : 0};
    if (!putting->template)
        return out_of_memory(fault);
    registry->last_id += put->n_messages; /* a schedule may add a run between two turns */
    return add_bundles(registry, put, putting, fault);
}
