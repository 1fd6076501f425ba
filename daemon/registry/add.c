#include "registry/add.h"

#include <inttypes.h>

#include "common/utf8.h"
#include "registry/registry.h"
#include "registry/schedule.h"
#include "registry/trigger.h"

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

static int new_template(Registry *registry, uint64_t id, const Pb__Job *spec, const Caller *caller,
                        ProtobufCBinaryData body, Arena *scratch, Template **ret, Fault *fault) {
    ProtobufCBinaryData packed = message_pack(&spec->base, scratch);
    ProtobufCBinaryData origin = message_pack(&caller->spec->base, scratch);

    if (!packed.data || !origin.data || template_get(registry, id, packed, origin, body, ret) != 0)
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
        return new_template(registry, registry->last_id + 1, &spec, step->caller,
                            step->spec->detach->steps, scratch, ret, fault);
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
               ?: new_template(registry, registry->last_id + 1, &spec, step->caller, step->spec->exec->stdin, scratch, ret,
                               fault);
}

/* What a job merely inherits differs from shell to shell, and does not count. */
static bool is_same_job(const Template *a, const Template *b) {
    return bytes_equal(a->packed, b->packed) && bytes_equal(a->body, b->body) &&
           bytes_equal(a->origin->directory, b->origin->directory);
}

/* ---- Changing a job in place ---- */

/* Only a job that came later, and that itself still waits for others, can lead back to it. */
static int check_no_circle(const Entry *entry, const Pb__Job *spec, Fault *fault) {
    for (size_t i = 0; i < spec_parent_count(spec); i++) {
        const Entry *parent = entry_by_id(entry->registry, reference_id(spec_parent(spec, i)));
        if (parent == entry ||
            (parent && parent->id > entry->id && parent->unmet_edges > 0 && entry->children > 0))
            return fault_set(fault, ELOOP,
                             "job %" PRIu64 " cannot wait for job %" PRIu64
                             ", which may be waiting for it",
                             entry->id, parent->id);
    }
    return 0;
}

/* Whether a trigger of the first can go on for the second. */
static bool trigger_is_same(const Template *a, const Template *b) {
    const Pb__Caller *first, *second;
    Arena scratch = {0};

    bool same =
        bytes_equal(a->spec->exec->trigger, b->spec->exec->trigger) &&
        message_unpack(a->origin->packed, &pb__caller__descriptor, &scratch, &first) == 0 &&
        message_unpack(b->origin->packed, &pb__caller__descriptor, &scratch, &second) == 0 &&
        bytes_equal(first->directory, second->directory) && strcmp(first->zone, second->zone) == 0;
    arena_free(&scratch);
    return same;
}

/* It keeps its id, its history and what is running. */
static int change(Entry *entry, const Template *wanted, bool differs, Fault *fault) {
    Registry *registry = entry->registry;
    const Template *former = entry->template;
    Template *template;

    if (check_no_circle(entry, wanted->spec, fault) < 0 ||
        queue_check_room(registry, spec_queue(wanted->spec), fault) < 0)
        return -fault->number;
    if (template_get(registry, --registry->least_template_id, wanted->packed,
                     wanted->origin->packed, wanted->body, &template) != 0)
        return out_of_memory(fault);

    bool same_trigger = trigger_is_same(former, template);
    int r = entry_change(entry, template);
    template_drop(template);
    if (r == 0 && entry_type(entry) == &schedule_type)
        r = schedule_changed(entry, same_trigger, differs);
    return r < 0 ? out_of_memory(fault) : 0;
}

/* ---- New jobs ---- */

static int name_is_taken(const char *name, const Entry *holder, const char *cure, Fault *fault) {
    return fault_set(fault, EEXIST,
                     "the name \"%s\" belongs to job %" PRIu64 ", which has not ended%s", name,
                     holder->id, cure);
}

/* The names that placeholders make must each be valid, and free. */
static int check_names(Registry *registry, const Pb__Job *spec, Fault *fault) {
    const Pb__Exec *exec = spec->exec;
    Arena scratch = {0};
    Map seen = MAP_BY_NAME;
    int r = 0;

    for (size_t i = 0; r == 0 && i < exec->n_inputs; i++) {
        Input input = spec_input(spec, exec->inputs[i], i);
        const char **link = arena_alloc(&scratch, sizeof(*link));
        const char *name =
            (char *)placeholders_expand(bytes_of_string(exec->name), input, &scratch).data;
        if (!link || !name) {
            r = out_of_memory(fault);
            break;
        }
        const Entry *holder = entry_by_name(registry, name);
        const char *cause = name_check(name);
        if (!*name || reference_id(name))
            cause = "a name cannot be empty or a number";
        if (map_find_name(&seen, name))
            cause = "an earlier input gives the same name";
        *link = name;
        if (cause)
            r = fault_set(fault, EINVAL, "input %zu gives the name \"%.200s\": %s", i + 1,
                          utf8_valid(name, strlen(name)) ? name : "?", cause);
        else if (holder && !entry_has_ended(holder))
            r = name_is_taken(name, holder, "", fault);
        else if (map_add(&seen, link) < 0)
            r = out_of_memory(fault);
    }
    map_clear(&seen, NULL);
    arena_free(&scratch);
    return r;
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
    if (r != 0)
        return r;
    if (count == 0) /* a wait on its queue is to succeed */
        return queue_get(registry, spec_queue(template->spec)) ? 0 : out_of_memory(fault);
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

static int add_or_replace(Template *template, const Pb__Exec *exec, bool attached, Added *added,
                          Fault *fault) {
    Entry *holder =
        *exec->name && !exec->each ? commits_find(template->registry, exec->name) : NULL;

    if (!holder || entry_has_ended(holder))
        return add_all(template, exec, attached, NULL, added, fault);
    if (holder->progress.cancelling)
        return add_all(template, exec, attached, holder, added, fault);

    bool both_detached = exec->detach && !holder->progress.attached;
    bool same = both_detached && is_same_job(holder->template, template);
    bool both_schedules = both_detached && exec->repeats && entry_type(holder) == &schedule_type;
    if (!same && !exec->replace)
        return name_is_taken(exec->name, holder, "; --replace replaces that job", fault);
    if (!same && !both_schedules)
        return add_all(template, exec, attached, holder, added, fault);

    *added = (Added){.first = holder, .count = 1};
    if (!exec->replace || (same && holder->template->origin == template->origin))
        return 0;
    added->changed = true;
    return change(holder, template, !same, fault);
}

int add_entries(Registry *registry, const Step *step, bool attached, Added *added, Fault *fault) {
    const Pb__Exec *exec = spec_policies(step->spec);
    Arena scratch = {0};
    Template *template;

    if (added->first)
        return add_rest(registry, exec, added, fault);
    if (exec->each && *exec->name && check_names(registry, step->spec, fault) < 0)
        return -fault->number;
    int r = make_template(registry, step, &scratch, &template, fault);
    arena_free(&scratch);
    if (r != 0)
        return r;
    r = add_or_replace(template, exec, attached, added, fault);
    template_drop(template);
    return r;
}
