/* From the ids and names in a round's operations to entries. */
#include <search.h>

#include "registry/messages/message.h"
#include "registry/registry.h"

typedef struct Lookup {
    const char *reference;
    List link;
    Entry *entry;
    Statement *query; /* until it has been answered */
    char text[];
} Lookup;

static int compare_references(const void *left, const void *right) {
    return strcmp(((const Lookup *)left)->reference, ((const Lookup *)right)->reference);
}

static Lookup *lookup_find(Commits *commits, const char *reference) {
    Lookup **found = tfind(&(Lookup){.reference = reference}, &commits->lookups_by_reference,
                           compare_references);
    return found ? *found : NULL;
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
    if (!tsearch(lookup, &commits->lookups_by_reference, compare_references)) {
        free(lookup);
        return NULL;
    }
    return lookup;
}

void commits_look_up(Registry *registry, const char *reference) {
    Commits *commits = &registry->commits;
    const Entry *held = commits->last_held;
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
        commits->last_held = lookup->entry = entry_hold(entry);
        return;
    }
    list_append(&commits->lookups, &lookup->link);
    if (id)
        lookup->query = STORE_ADD(&commits->request, SQL_JOB_BY_ID, value_of_integer(id));
    else
        lookup->query = STORE_ADD(&commits->request, SQL_JOB_BY_NAME, value_of_text(reference));
}

int lookups_complete(Registry *registry, Fault *fault) {
    for (Lookup *lookup; (lookup = LIST_POP(&registry->commits.lookups, Lookup, link));) {
        const Row *row = lookup->query ? lookup->query->rows : NULL;
        int r = row ? entry_load(registry, row->columns, &lookup->entry) : 0;
        if (r < 0)
            return fault_system(fault, -r, "cannot load job %s", lookup->reference);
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

static void lookup_free(void *lookup) {
    entry_drop(((Lookup *)lookup)->entry);
    free(lookup);
}

void lookups_release(Registry *registry) {
    Commits *commits = &registry->commits;
    tdestroy(commits->lookups_by_reference, lookup_free);
    commits->lookups_by_reference = NULL;
    commits->last_held = NULL;
    list_init(&commits->lookups);
}
