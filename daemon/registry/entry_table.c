/* Entries in memory: making them, finding them and letting them go. */
#include <search.h>

#include "registry/messages/message.h"
#include "registry/registry.h"

/* What Progress.reason points to when it is empty, and so not ours to free. */
#define NO_REASON ((char *)protobuf_c_empty_string)

/* An entry starts with its last id and its first. Ranges that overlap are equal. */
static int compare_ids(const void *left, const void *right) {
    const uint64_t *a = left, *b = right;
    return (a[1] > b[0]) - (a[0] < b[1]);
}

Entry *entry_by_id(Registry *registry, uint64_t id) {
    Entry **found = tfind((uint64_t[]){id, id}, &registry->entries, compare_ids);
    return found ? *found : NULL;
}

static int make_name(Entry *entry) {
    const Pb__Exec *exec = spec_policies(entry_spec(entry));
    Arena scratch = {0};

    if (!exec->each || !*exec->name)
        return 0;
    ProtobufCBinaryData name =
        placeholders_expand(bytes_of_string(exec->name), entry_input(entry), &scratch);
    entry->name = name.data ? strdup((char *)name.data) : NULL;
    arena_free(&scratch);
    return entry->name ? 0 : -ENOMEM;
}

Entry *entry_new(Template *template, uint64_t id, ProtobufCBinaryData input) {
    Entry *entry = malloc(sizeof(*entry) + input.len);
    if (!entry)
        return NULL;
    *entry = (Entry){
        .id = id,
        .first_id = id,
        .registry = template->registry,
        .template = template,
        .references = 1,
        .progress = PB__PROGRESS__INIT,
        .dependents = LIST_INIT(entry->dependents),
        .waiters = LIST_INIT(entry->waiters),
        .followers = LIST_INIT(entry->followers),
        .runs = LIST_INIT(entry->runs),
        .unsettled = LIST_INIT(entry->unsettled),
        .timer.task.link = LIST_INIT(entry->timer.task.link),
        .in_running = LIST_INIT(entry->in_running),
        .in_marks = LIST_INIT(entry->in_marks),
        .dirty = LIST_INIT(entry->dirty),
        .saving = LIST_INIT(entry->saving),
        .input = {.data = entry->input_bytes, .len = input.len},
    };
    if (input.len > 0)
        memcpy(entry->input_bytes, input.data, input.len);

    if (make_name(entry) < 0 || !tsearch(entry, &entry->registry->entries, compare_ids)) {
        free(entry->name);
        free(entry);
        return NULL;
    }
    template->references++;
    return entry;
}

void entry_drop(Entry *entry) {
    if (!entry || --entry->references > 0)
        return;
    entry_release_name(entry);
    tdelete(entry, &entry->registry->entries, compare_ids);
    entry_explain(entry, NULL);
    free(entry->progress.checkpoint.data);
    free(entry->progress.firing.data);
    bundle_free(entry->bundle);
    template_drop(entry->template);
    free(entry->name);
    free(entry);
}

int entry_keep(ProtobufCBinaryData *field, ProtobufCBinaryData bytes) {
    void *copy = bytes.len > 0 ? malloc(bytes.len) : NULL;
    if (copy)
        memcpy(copy, bytes.data, bytes.len);
    else if (bytes.len > 0)
        return -ENOMEM;
    free(field->data);
    *field = bytes_of(copy, bytes.len);
    return 0;
}

void entry_explain(Entry *entry, const char *reason) {
    static char no_memory[] = "the daemon had no memory to say why";

    if (entry->progress.reason != NO_REASON && entry->progress.reason != no_memory)
        free(entry->progress.reason);
    entry->progress.reason = reason && *reason ? (strdup(reason) ?: no_memory) : NO_REASON;
}

static int restore_bundle(Entry *entry, ProtobufCBinaryData answers) {
    Bundle *bundle;

    int r = bundle_unpack(entry->input, &entry->progress, &bundle);
    if (r != 0)
        return r;
    bundle_attach(bundle, entry);
    return bundle_restore_answers(bundle, answers);
}

static int restore_progress(Entry *entry, const Value *columns) {
    ProtobufCBinaryData packed = value_as_blob(columns[COLUMN_PROGRESS]);
    Arena scratch = {0};
    const Pb__Progress *progress;

    int r = message_unpack(packed, &pb__progress__descriptor, &scratch, &progress);
    if (r == 0) {
        entry->progress = *progress;
        entry->progress.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__progress__descriptor);
        entry->progress.reason = NO_REASON;
        entry->progress.checkpoint = entry->progress.firing = bytes_of(NULL, 0);
        entry_explain(entry, progress->reason);
        r = entry_keep(&entry->progress.checkpoint, progress->checkpoint)
                ?: entry_keep(&entry->progress.firing, progress->firing);
        if (!entry_has_ended(entry))
            entry->progress.state = PB__STATE__STATE_WAITING;
        if (!progress->end_order) /* format 1 */
            entry->progress.end_order = progress->ended_at;
    }
    if (r == 0 && entry_type(entry) == &bundle_type)
        r = restore_bundle(entry, value_as_blob(columns[COLUMN_ANSWERS]));
    arena_free(&scratch);
    return r;
}

int entry_load(Registry *registry, const Value *columns, Entry **ret) {
    Template *template;

    Entry *entry = entry_by_id(registry, columns[COLUMN_ID].integer);
    if (entry) {
        *ret = entry_hold(entry);
        return 0;
    }

    int r = template_get(registry, columns[COLUMN_SPEC_ID].integer,
                         value_as_blob(columns[COLUMN_SPEC]), value_as_blob(columns[COLUMN_CALLER]),
                         value_as_blob(columns[COLUMN_BODY]), &template);
    if (r < 0)
        return r;
    template->stored = template->confirmed = true;
    entry = entry_new(template, columns[COLUMN_ID].integer, value_as_blob(columns[COLUMN_INPUT]));
    template_drop(template);

    r = entry ? restore_progress(entry, columns) : -ENOMEM;
    if (r < 0) {
        entry_drop(entry);
        return r;
    }
    entry->stored = true;
    entry->counted_size = expiry_size_of(entry);
    entry->counted_ends = ends_of(entry);
    *ret = entry;
    return 0;
}

/* ---- Names: each belongs to the entry that claimed it last, until its end is on disk ---- */

typedef struct Name {
    const char *text; /* the entry's */
    Entry *entry;
} Name;

static Name *name_find(Registry *registry, const char *text) {
    return map_find_name(&registry->names, text);
}

Entry *entry_by_name(Registry *registry, const char *name) {
    Name *found = name_find(registry, name);
    return found ? found->entry : NULL;
}

int entry_claim_name(Entry *entry) {
    const char *text = entry_name(entry);
    if (!*text)
        return 0;

    Name *found = name_find(entry->registry, text), *name = found ?: malloc(sizeof(*name));
    if (!name)
        return -ENOMEM;
    name->text = text;
    name->entry = entry;
    if (!found && map_add(&entry->registry->names, name) < 0) {
        free(name);
        return -ENOMEM;
    }
    return 0;
}

void entry_release_name(Entry *entry) {
    Name *name = name_find(entry->registry, entry_name(entry));
    if (name && name->entry == entry) {
        map_remove(&entry->registry->names, name);
        free(name);
    }
}
