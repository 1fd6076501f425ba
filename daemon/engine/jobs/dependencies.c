#include "engine/jobs/dependencies.h"

#include "engine/jobs/load.h"

static bool is_unmet(const Edge *edge) {
    return !state_has_ended(edge->parent->state);
}

static bool is_broken(const Edge *edge) {
    return edge->must_succeed && !is_unmet(edge) && edge->parent->state != PB__STATE__STATE_OK;
}

/* Adds an edge to its child's counts, or with -1 takes it off them. */
static void count_edge(const Edge *edge, int change) {
    Dependencies *dependencies = edge->child->dependencies;

    if (is_unmet(edge))
        dependencies->unmet += (size_t)change;
    if (is_broken(edge))
        dependencies->broken += (size_t)change;
}

/*
 * As the daemon starts, a job that an edit has put after a later one reads that one's row before
 * its turn. That brings back its pause and its devices, so it must stay, and not be read again.
 */
static void keep_if_early(StoredJob *job) {
    if (stored_has_ended(job) || job->queue || job->type->members || job->read_early)
        return;
    job->read_early = true;
    stored_hold(job);
}

/* `*ret` is NULL if there is no such job. */
static int parent_get(Engine *engine, uint64_t id, Parent **ret, Fault *fault) {
    AUTO_DROP StoredJob *job = NULL;

    *ret = map_find_id(&engine->parents, id);
    if (*ret)
        return 0;
    int r = stored_get(engine, id, &job, fault);
    if (r < 0 || !job)
        return r;
    keep_if_early(job);

    Parent *parent = malloc(sizeof(*parent));
    if (parent)
        *parent =
            (Parent){.id = id, .state = member_state(job, id), .edges = LIST_INIT(parent->edges)};
    if (!parent || map_add(&engine->parents, parent) < 0) {
        free(parent);
        return out_of_memory(fault, "keep the job's dependencies");
    }
    *ret = parent;
    return 0;
}

static int add_edge(StoredJob *child, uint64_t parent_id, bool must_succeed, Fault *fault) {
    Parent *parent;

    int r = parent_get(stored_engine(child), parent_id, &parent, fault);
    if (r < 0 || !parent)
        return r;
    Edge *edge = &child->dependencies->edges[child->dependencies->count++];
    *edge = (Edge){.parent = parent, .child = child, .must_succeed = must_succeed};
    list_append(&parent->edges, &edge->in_parent);
    count_edge(edge, 1);
    return 0;
}

static void drop_last_edge(StoredJob *child) {
    Edge *edge = &child->dependencies->edges[--child->dependencies->count];

    count_edge(edge, -1);
    list_remove(&edge->in_parent);
    if (list_empty(&edge->parent->edges)) {
        map_remove(&stored_engine(child)->parents, edge->parent);
        free(edge->parent);
    }
}

int dependencies_add(StoredJob *job, Fault *fault) {
    size_t count = stored_parent_count(job);
    int r = 0;

    assert(!job->dependencies);
    if (count == 0 && !job->replaces)
        return 0;
    job->dependencies = calloc(1, sizeof(Dependencies) + (count + 1) * sizeof(Edge));
    if (!job->dependencies)
        return out_of_memory(fault, "keep the job's dependencies");
    for (size_t i = 0; i < count && r == 0; i++)
        r = add_edge(job, spec_parent(job->spec, i), i < job->spec->after.count, fault);
    if (r == 0 && job->replaces)
        r = add_edge(job, job->replaces, false, fault);
    if (r < 0)
        dependencies_drop(job);
    return r;
}

void dependencies_drop(StoredJob *job) {
    while (job->dependencies && job->dependencies->count > 0)
        drop_last_edge(job);
    free(job->dependencies);
    job->dependencies = NULL;
}

void dependencies_drop_predecessor(StoredJob *job) {
    const Dependencies *dependencies = job->dependencies;

    if (dependencies && dependencies->count > 0 &&
        dependencies->edges[dependencies->count - 1].parent->id == job->replaces)
        drop_last_edge(job);
    job->replaces = 0;
}

void dependencies_update(Engine *engine, uint64_t id, Pb__State state) {
    Parent *parent = map_find_id(&engine->parents, id);
    if (!parent)
        return;

    LIST_EACH(Edge, edge, &parent->edges, in_parent)
        count_edge(edge, -1);
    parent->state = state;
    LIST_EACH(Edge, edge, &parent->edges, in_parent) {
        count_edge(edge, 1);
        stored_mark_runnable(edge->child);
    }
}

static uint64_t first_that(const StoredJob *job, bool (*matches)(const Edge *edge)) {
    for (const Edge *edge = job->dependencies->edges;; edge++)
        if (matches(edge))
            return edge->parent->id;
}

uint64_t dependencies_first_unmet(const StoredJob *job) {
    return job->dependencies && job->dependencies->unmet > 0 ? first_that(job, is_unmet) : 0;
}

uint64_t dependencies_first_broken(const StoredJob *job) {
    return job->dependencies && job->dependencies->broken > 0 ? first_that(job, is_broken) : 0;
}

void dependencies_explain(const StoredJob *job, Fault *why) {
    uint64_t parent = dependencies_first_unmet(job);
    size_t others = job->dependencies->unmet - 1;

    if (others > 0)
        fault_set(why, 0, "after job %" PRIu64 " and %zu more", parent, others);
    else
        fault_set(why, 0, "after job %" PRIu64, parent);
}
