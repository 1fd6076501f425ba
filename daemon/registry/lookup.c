/* From the ids and names in a round's operations to entries. */
#include "registry/messages/message.h"
#include "registry/registry.h"

typedef struct Lookup {
    const char *reference;
    List in_round, in_request;
    Entry *entry;
    Statement *query; /* until it has been answered */
    char text[];
} Lookup;

static Lookup *lookup_find(Commits *commits, const char *reference) {
    return map_find_name(&commits->lookups.by_reference, reference);
}

static Entry *find_in_memory(Registry *registry, const char *reference) {
    uint64_t id = reference_id(reference);
    return id ? entry_by_id(registry, id) : entry_by_name(registry, reference);
}

static Lookup *lookup_new(Commits *commits, const char *reference) {
    size_t size = strlen(reference) + 1;
    Lookup *lookup = calloc(1, sizeof(*lookup) + size);
    if (!lookup)
        return NULL;
    lookup->reference = memcpy(lookup->text, reference, size);
    if (map_add(&commits->lookups.by_reference, lookup) < 0) {
        free(lookup);
        return NULL;
    }
    list_append(&commits->lookups.of_round, &lookup->in_round);
    return lookup;
}

void commits_look_up(Registry *registry, const char *reference) {
    Commits *commits = &registry->commits;
    const Entry *held = commits->lookups.last_held;
    uint64_t id = reference_id(reference);

    if ((held && id >= held->first_id && id <= held->id) || lookup_find(commits, reference))
        return;
    Lookup *lookup = lookup_new(commits, reference);
    if (!lookup) {
        fault_system(&commits->request.fault, ENOMEM, "cannot look up job %s", reference);
        return;
    }

    Entry *entry = find_in_memory(registry, reference);
    if (entry) {
        commits->lookups.last_held = lookup->entry = entry_hold(entry);
        return;
    }
    list_append(&commits->lookups.unanswered, &lookup->in_request);
    if (id)
        lookup->query = STORE_ADD(&commits->request, SQL_JOB_BY_ID, value_of_integer(id));
    else
        lookup->query = STORE_ADD(&commits->request, SQL_JOB_BY_NAME, value_of_text(reference));
}

int lookups_complete(Registry *registry, Fault *fault) {
    for (Lookup *lookup;
         (lookup = LIST_POP(&registry->commits.lookups.unanswered, Lookup, in_request));) {
        const Row *row = lookup->query ? lookup->query->rows : NULL;
        int r = row ? entry_load(registry, row->columns, &lookup->entry) : 0;
        if (r < 0)
            return fault_system(fault, -r, "cannot load job %s", lookup->text);
    }
    return 0;
}

Entry *commits_find(Registry *registry, const char *reference) {
    Entry *entry = find_in_memory(registry, reference);
    if (!entry) {
        Lookup *lookup = lookup_find(&registry->commits, reference);
        entry = lookup ? lookup->entry : NULL;
    }
    const Message *message = entry_message(entry, reference_id(reference));
    return entry && !entry->removed && !(message && message->standing.removed) ? entry : NULL;
}

int commits_require(Registry *registry, const char *reference, Entry **ret, Fault *fault) {
    Entry *entry = commits_find(registry, reference);
    uint64_t id = reference_id(reference);

    if (entry)
        *ret = entry;
    else if (!id)
        fault_set(fault, ENOENT, "there is no job named \"%s\"", reference);
    else
        fault_set(fault, ENOENT, "there is no job %s%s", reference,
                  id <= registry->last_id ? ": it was removed, or has expired" : "");
    return entry ? 0 : -ENOENT;
}

static void free_released(Task *freeing) {
    Registry *registry = CONTAINER_OF(freeing, Registry, commits.lookups.freeing);
    List *released = &registry->commits.lookups.released;

    while (!list_empty(released)) {
        Lookup *lookup = LIST_POP(released, Lookup, in_round);
        entry_drop(lookup->entry);
        free(lookup);
    }
}

void lookups_release(Registry *registry) {
    Lookups *lookups = &registry->commits.lookups;

    map_clear(&lookups->by_reference, NULL);
    lookups->last_held = NULL;
    list_init(&lookups->unanswered);
    list_splice(&lookups->released, &lookups->of_round);
    free_released(&lookups->freeing);
}

void lookups_init(Lookups *lookups) {
    *lookups = (Lookups){.by_reference = MAP_BY_NAME,
                         .of_round = LIST_INIT(lookups->of_round),
                         .unanswered = LIST_INIT(lookups->unanswered),
                         .released = LIST_INIT(lookups->released)};
    task_init(&lookups->freeing, free_released);
}
