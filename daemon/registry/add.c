#include "registry/add.h"

#include <inttypes.h>

#include "registry/registry.h"

void add_look_up(Registry *registry, const Step *step) {
    if (*spec_name(step->spec))
        commits_look_up(registry, spec_name(step->spec));
    for (size_t i = 0; i < spec_parent_count(step->spec); i++)
        commits_look_up(registry, spec_parent(step->spec, i));
}

static int out_of_memory(Fault *fault) {
    fault_system(fault, ENOMEM, "cannot add the job");
    return -ENOMEM;
}

/* A name may come to mean another job, so what is stored has ids. */
static int pin_parents(Registry *registry, char ***references, size_t count, Arena *scratch,
                       Fault *fault) {
    char **ids = arena_alloc(scratch, count * sizeof(*ids));
    if (!ids)
        return out_of_memory(fault);

    for (size_t i = 0; i < count; i++) {
        Entry *parent;
        int r = commits_require(registry, (*references)[i], &parent, fault);
        if (r != 0)
            return r;
        uint64_t id = reference_id((*references)[i]) ?: parent->id;
        ids[i] = arena_copy(scratch, reference_of(id).text, sizeof(Reference));
        if (!ids[i])
            return out_of_memory(fault);
    }
    *references = ids;
    return 0;
}

static int new_template(Registry *registry, const Pb__Job *spec, const Caller *caller,
                        ProtobufCBinaryData body, Arena *scratch, Template **ret, Fault *fault) {
    ProtobufCBinaryData packed = message_pack(&spec->base, scratch);
    ProtobufCBinaryData origin = message_pack(&caller->spec->base, scratch);

    if (!packed.data || !origin.data ||
        template_get(registry, registry->last_id + 1, packed, origin, body, ret) != 0)
        return out_of_memory(fault);
    return 0;
}

/* It has the job and its policies, without what concerns only the call that adds it. */
static int make_template(Registry *registry, const Step *step, Arena *scratch, Template **ret,
                         Fault *fault) {
    Pb__Job spec = PB__JOB__INIT;

    spec.kind_case = step->spec->kind_case;
    if (spec.kind_case == PB__JOB__KIND_DETACH) {
        Pb__Detach plan = *step->spec->detach;
        plan.steps = bytes_of(NULL, 0);
        spec.detach = &plan;
        return new_template(registry, &spec, step->caller, step->spec->detach->steps, scratch, ret,
                            fault);
    }

    Pb__Exec exec = *step->spec->exec;
    exec.replace = exec.detach = exec.warns = false;
    exec.n_inputs = exec.streams = 0;
    exec.stdin = bytes_of(NULL, 0);
    if (strcmp(exec.queue, DEFAULT_QUEUE) == 0 && exec.trigger.len == 0)
        exec.queue = "";
    spec.exec = &exec;
    return pin_parents(registry, &exec.after, exec.n_after, scratch, fault)
               ?: pin_parents(registry, &exec.after_any, exec.n_after_any, scratch, fault)
               ?: new_template(registry, &spec, step->caller, step->spec->exec->stdin, scratch, ret,
                               fault);
}

/* Environments differ in small ways from shell to shell, so they count only under `replace`. */
static bool is_same_job(const Template *a, const Template *b, bool with_environment) {
    return bytes_equal(a->packed, b->packed) && bytes_equal(a->body, b->body) &&
           bytes_equal(a->origin->directory, b->origin->directory) &&
           (!with_environment || a->origin == b->origin);
}

static int check_room(Registry *registry, const Template *template, size_t count, Fault *fault) {
    if (registry->live_count + count > LIMIT_LIVE_JOBS)
        return fault_set(fault, EDQUOT,
                         "the limit of %u stored jobs that have not ended is reached",
                         LIMIT_LIVE_JOBS);
    return queue_check_room(registry, spec_queue(template->spec), fault);
}

static Entry *add_as(uint64_t id, Template *template, ProtobufCBinaryData input,
                     const Pb__Progress *start) {
    Entry *entry = entry_new(template, id, input);
    if (!entry)
        return NULL;

    entry->progress = *start;
    bool active = entry_activate(entry) == 0;
    if (active)
        entry_save(entry, SAVE_NOW);
    entry_drop(entry);
    return active ? entry : NULL;
}

Entry *add_entry(Template *template, ProtobufCBinaryData input, const Pb__Progress *start) {
    Entry *entry = add_as(template->registry->last_id + 1, template, input, start);
    template->registry->last_id += entry != NULL;
    return entry;
}

/* The inputs of `each` after its first. */
static int add_rest(Registry *registry, const Pb__Exec *exec, Added *added, Fault *fault) {
    const Entry *first = added->first;
    Pb__Progress start = PB__PROGRESS__INIT;

    start.added_at = first->progress.added_at;
    for (; added->count < exec->n_inputs; added->count++) {
        if (!registry_may_work(registry))
            return OPERATION_GOES_ON;
        if (!add_as(first->id + added->count, first->template, exec->inputs[added->count],
                    &start)) {
            while (added->count > 0)
                entry_remove(entry_by_id(registry, first->id + --added->count));
            return out_of_memory(fault);
        }
    }
    return 0;
}

static int add_all(Template *template, const Pb__Exec *exec, bool attached, const Entry *replaced,
                   Added *added, Fault *fault) {
    Registry *registry = template->registry;
    size_t count = exec->each ? exec->n_inputs : 1;
    Pb__Progress start = PB__PROGRESS__INIT;

    int r = check_room(registry, template, count, fault);
    if (r != 0 || count == 0)
        return r;
    start.added_at = clock_read(CLOCK_REALTIME);
    start.attached = attached;
    start.replaces = replaced ? replaced->id : 0;

    added->first = add_entry(template, exec->each ? exec->inputs[0] : bytes_of(NULL, 0), &start);
    if (!added->first)
        return out_of_memory(fault);
    added->count = 1;
    registry->last_id += count - 1; /* a schedule may add a run between two turns */
    return add_rest(registry, exec, added, fault);
}

int add_entries(Registry *registry, const Step *step, bool attached, Added *added, Fault *fault) {
    const Pb__Exec *exec = spec_policies(step->spec);
    Arena scratch = {0};
    Template *template;

    if (added->first)
        return add_rest(registry, exec, added, fault);
    int r = make_template(registry, step, &scratch, &template, fault);
    arena_free(&scratch);
    if (r != 0)
        return r;

    Entry *holder = *exec->name ? commits_find(registry, exec->name) : NULL;
    if (holder && entry_has_ended(holder))
        holder = NULL;
    bool leaving = holder && holder->progress.cancelling;

    if (holder && !leaving && exec->detach && !holder->progress.attached &&
        is_same_job(holder->template, template, exec->replace))
        *added = (Added){.first = holder, .count = 1};
    else if (holder && !leaving && !exec->replace)
        r = fault_set(fault, EEXIST,
                      "the name \"%s\" belongs to job %" PRIu64
                      ", which has not ended; --replace cancels that job",
                      exec->name, holder->id);
    else
        r = add_all(template, exec, attached, holder, added, fault);
    template_drop(template);
    return r;
}
