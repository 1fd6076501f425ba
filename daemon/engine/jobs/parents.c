#include "engine/jobs/parents.h"

#include "engine/jobs/load.h"
#include "proto/reference.h"

int check_can_succeed(const Pb__Exec *parent, const char *reference, Fault *fault) {
    if (parent->restart != PB__RESTART__RESTART_ALWAYS)
        return 0;
    return fault_set(fault, EINVAL,
                     "it comes after the service \"%s\", which never ends ok; "
                     "to wait until that listens, use --port",
                     reference);
}

static bool has_parent(const Spec *spec, uint64_t id) {
    for (size_t i = 0; spec && i < spec_parent_count(spec); i++)
        if (spec_parent(spec, i) == id)
            return true;
    return false;
}

int pin_parents(Engine *engine, const Spec *former, char ***references, size_t count,
                bool must_succeed, Arena *scratch, Fault *fault) {
    char **ids = arena_alloc(scratch, count * sizeof(*ids));

    for (size_t i = 0; ids && i < count; i++) {
        const char *reference = (*references)[i];
        AUTO_DROP StoredJob *parent = NULL;
        uint64_t id = reference_id(reference);
        int r = has_parent(former, id) ? 0 : stored_require(engine, reference, &parent, &id, fault);
        if (r == 0 && parent && must_succeed)
            r = check_can_succeed(parent->spec->exec, reference, fault);
        if (r != 0)
            return r;
        ids[i] = arena_copy_string(scratch, reference_of(id).text);
    }
    *references = ids;
    return scratch->failed ? out_of_memory(fault, "add the job") : 0;
}

/* ---- Ancestors ---- */

typedef struct Walk {
    Buffer pending; /* ids */
    Map seen;
    Arena arena;
} Walk;

static void walk_free(Walk *walk) {
    buffer_free(&walk->pending);
    map_clear(&walk->seen, NULL);
    arena_free(&walk->arena);
}

static int walk_add(Walk *walk, uint64_t id, Fault *fault) {
    if (map_find_id(&walk->seen, id))
        return 0;
    uint64_t *item = arena_copy(&walk->arena, &id, sizeof(id));
    if (!item || map_add(&walk->seen, item) < 0 ||
        buffer_append(&walk->pending, &id, sizeof(id)) < 0)
        return out_of_memory(fault, "follow `after`");
    return 0;
}

int ancestors_walk(Engine *engine, uint64_t id, AncestorVisitor *visit, void *context,
                   Fault *fault) {
    __attribute__((cleanup(walk_free))) Walk walk = {.seen = MAP_BY_ID};

    int r = walk_add(&walk, id, fault);
    while (r >= 0 && buffer_size(&walk.pending) > 0) {
        AUTO_DROP StoredJob *job = NULL;
        r = stored_get(engine, *(uint64_t *)buffer_data(&walk.pending), &job, fault);
        buffer_consume(&walk.pending, sizeof(id));
        if (r < 0 || !job)
            continue;
        r = visit(job, context, fault);
        for (size_t i = 0; r == WALK_ON && i < stored_parent_count(job); i++)
            r = walk_add(&walk, spec_parent(job->spec, i), fault);
    }
    return MIN(r, 0);
}

typedef struct NewParent {
    uint64_t child, parent;
} NewParent;

static int refuse_if_child(const StoredJob *ancestor, void *context, Fault *fault) {
    const NewParent *new = context;

    if (ancestor->id != new->child)
        return WALK_ON;
    return fault_set(fault, ELOOP,
                     "job %" PRIu64 " cannot wait for job %" PRIu64 ", which may be waiting for it",
                     new->child, new->parent);
}

int check_no_circle(const StoredJob *job, const Pb__Exec *exec, Fault *fault) {
    Engine *engine = stored_engine(job);
    int r = 0;

    for (size_t i = 0; r == 0 && i < exec->n_after + exec->n_after_any; i++) {
        const char *name = i < exec->n_after ? exec->after[i] : exec->after_any[i - exec->n_after];
        AUTO_DROP StoredJob *parent = NULL;
        NewParent new = {.child = job->id};
        if (has_parent(job->spec, reference_id(name)))
            continue;
        r = stored_require(engine, name, &parent, &new.parent, fault);
        if (r == 0)
            r = ancestors_walk(engine, new.parent, refuse_if_child, &new, fault);
    }
    return r;
}
