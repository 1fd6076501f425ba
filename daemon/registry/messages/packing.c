/*
 * A bundle in the store. Its row's input has each message's data behind its size, its Progress has
 * where they stand, and what a worker answered has a row of its own, so that it is written once.
 */
#include <endian.h>

#include "registry/messages/message.h"

int bundle_append_data(Buffer *input, ProtobufCBinaryData data) {
    uint32_t size = htole32((uint32_t)data.len);
    return buffer_append(input, &size, sizeof(size)) ?: buffer_append(input, data.data, data.len);
}

static bool take_data(ProtobufCBinaryData *input, ProtobufCBinaryData *ret) {
    uint32_t size;

    if (input->len < sizeof(size))
        return false;
    memcpy(&size, input->data, sizeof(size));
    *ret = bytes_of(input->data + sizeof(size), le32toh(size));
    if (ret->len > input->len - sizeof(size))
        return false;
    *input = bytes_of(ret->data + ret->len, input->len - sizeof(size) - ret->len);
    return true;
}

Bundle *bundle_new(ProtobufCBinaryData input, const Pb__Standing *standing) {
    ProtobufCBinaryData parts[BUNDLE_MESSAGES];
    uint32_t count = 0;

    while (count < BUNDLE_MESSAGES && take_data(&input, &parts[count]))
        count++;
    Bundle *bundle = calloc(1, sizeof(*bundle) + count * sizeof(Message));
    if (!bundle)
        return NULL;
    bundle->count = count;
    for (uint32_t i = 0; i < count; i++) {
        Message *message = &bundle->messages[i];
        message->bundle = bundle;
        message->standing = *standing;
        message->data = parts[i];
        list_init(&message->in_worker);
    }
    return bundle;
}

void bundle_attach(Bundle *bundle, Entry *entry) {
    bundle->entry = entry;
    entry->bundle = bundle;
    entry->first_id = entry->id + 1 - bundle->count;
}

void bundle_free(Bundle *bundle) {
    for (uint32_t i = 0; bundle && i < bundle->count; i++)
        free(bundle->messages[i].answer.data);
    free(bundle);
}

/* ---- Reading ---- */

static bool spread_runs(Bundle *bundle, const Pb__Progress *progress) {
    uint32_t filled = 0;

    for (size_t i = 0; i < progress->n_standings; i++) {
        const Pb__Standing *run = progress->standings[i];
        if (run->more >= bundle->count - filled ||
            (unsigned)run->state > PB__STATE__STATE_CANCELLED)
            return false;
        for (uint32_t j = 0; j <= run->more; j++) {
            Pb__Standing *standing = &bundle->messages[filled++].standing;
            *standing = *run;
            standing->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__standing__descriptor);
            standing->more = 0;
            standing->lease += run->lease ? j : 0;
        }
    }
    return filled > 0 && filled == bundle->count;
}

int bundle_unpack(ProtobufCBinaryData input, const Pb__Progress *progress, Bundle **ret) {
    Bundle *bundle = bundle_new(input, &(Pb__Standing)PB__STANDING__INIT);
    if (!bundle)
        return -ENOMEM;
    if (!spread_runs(bundle, progress)) {
        bundle_free(bundle);
        return -EBADMSG;
    }
    *ret = bundle;
    return 0;
}

int bundle_restore_answers(Bundle *bundle, ProtobufCBinaryData frames) {
    Arena scratch = {0};
    int r = 0;

    while (r == 0 && frames.len > 0) {
        ProtobufCBinaryData before = frames;
        const Pb__Answer *answer;
        r = frames_next(&frames, &pb__answer__descriptor, &scratch, &answer);
        if (r == 0 && answer->index >= bundle->count)
            r = -EBADMSG;
        if (r != 0)
            break;
        Message *message = &bundle->messages[answer->index];
        message->answered = true;
        r = entry_keep(&message->answer, bytes_of(before.data, before.len - frames.len));
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return r;
}

/* ---- Writing ---- */

static bool continues_run(const Pb__Standing *run, const Pb__Standing *next) {
    return next->state == run->state &&
           next->lease == (run->lease ? run->lease + run->more + 1 : 0) &&
           next->worker == run->worker && next->lease_ns == run->lease_ns &&
           next->attempts == run->attempts && next->failures == run->failures &&
           next->started_at == run->started_at && next->ended_at == run->ended_at &&
           next->not_before_at == run->not_before_at && next->cause == run->cause &&
           next->exit_code == run->exit_code && next->removed == run->removed &&
           next->alone == run->alone && next->backoff_base == run->backoff_base;
}

void bundle_write(Entry *entry, StoreRequest *request) {
    Bundle *bundle = entry->bundle;
    Pb__Standing **runs = arena_alloc(&request->arena, bundle->count * sizeof(*runs));
    size_t count = 0;

    for (uint32_t i = 0; runs && i < bundle->count; i++) {
        const Message *message = &bundle->messages[i];
        if (message->answered && !message_is_saved(message))
            STORE_ADD(request, SQL_PUT_ANSWER, value_of_integer(entry->first_id + i),
                      value_of_blob(message->answer));
        if (count > 0 && continues_run(runs[count - 1], &message->standing))
            runs[count - 1]->more++;
        else if (!(runs[count++] = arena_copy(&request->arena, &message->standing, sizeof(**runs))))
            runs = NULL;
    }
    if (!runs)
        fault_system(&request->fault, ENOMEM, "cannot use the store");
    entry->progress.standings = runs; /* read only by the write that follows */
    entry->progress.n_standings = runs ? count : 0;
    bundle->writes++;
}
