#include "job/plan.h"

#include "job/kind.h"
#include "proto/base/utf8.h"
#include "proto/limits.h"

Plan *plan_new(size_t *memory) {
    Plan *plan = malloc(sizeof(*plan));
    if (plan)
        *plan = (Plan){.references = 1, .memory = memory};
    return plan;
}

void plan_drop(Plan *plan) {
    if (!plan || --plan->references > 0)
        return;
    for (size_t i = 0; i < plan->step_count; i++) {
        Arena arena = plan->steps[i]->arena;
        caller_drop(plan->steps[i]->caller);
        parcel_free(plan->steps[i]->parcel);
        *plan->memory -= arena.size;
        arena_free(&arena);
    }
    free(plan->steps);
    free(plan);
}

Step *plan_add(Plan *plan, Arena *arena, const Pb__Job *spec, const Kind *kind, Caller *caller) {
    if (plan->step_count == plan->capacity) {
        Step **steps = reallocarray(plan->steps, 2 * plan->capacity + 1, sizeof(*steps));
        if (!steps)
            return NULL;
        plan->steps = steps;
        plan->capacity = 2 * plan->capacity + 1;
    }
    Step *step = arena_alloc(arena, sizeof(*step));
    if (!step)
        return NULL;

    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(&pb__job__descriptor, spec->kind_case);
    *step = (Step){
        .plan = plan,
        .spec = spec,
        .kind = kind,
        .kind_name = field ? field->name : "",
        .index = (uint32_t)plan->step_count,
        .caller = caller_hold(caller),
        .arena = *arena,
        .running = LIST_INIT(step->running),
    };
    *plan->memory += arena->size;
    *arena = (Arena){0};
    return plan->steps[plan->step_count++] = step;
}

const char *step_keep_cause(const Step *step, const char *cause) {
    Arena *arena = &step->plan->steps[step->index]->arena;
    size_t size = arena->size;

    const char *copy = arena_copy(arena, cause, strlen(cause) + 1);
    *step->plan->memory += arena->size - size;
    return copy ?: "the job is invalid, and the daemon has no memory to say why";
}

static const char *check_parcel(const Step *step) {
    switch (step->parcel->error) {
    case 0:
        return step->parcel->count <= step->kind->descriptors
                   ? NULL
                   : "this kind does not take that number of descriptors";
    case ETOOMANYREFS:
        return "more than 8 descriptors came with the job";
    case ELOOP:
        return "a connection to the daemon cannot be passed to it";
    default:
        return "the daemon is at its limit of open files, and cannot take the job's descriptors";
    }
}

/* Whichever kind has a `count`, it is a uint32 that is alone in a oneof. */
static bool has_zero_count(const Pb__Job *spec) {
    const ProtobufCMessage *kind = &spec->timer->base; /* a union */
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(kind->descriptor, "count");
    const char *fields = (const char *)kind;

    return field && field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
           *(const uint32_t *)(fields + field->quantifier_offset) == field->id &&
           *(const uint32_t *)(fields + field->offset) == 0;
}

static const char *check_common_fields(const Step *step) {
    const Pb__Job *spec = step->spec;

    if (!step->kind)
        return "the job has no kind";
    if (strlen(spec->name) > LIMIT_NAME)
        return "the name is longer than 1024 bytes";
    if (!utf8_valid(spec->name, strlen(spec->name)))
        return "the name is not UTF-8";
    if (spec->has_timeout_case && spec->timeout_ns == 0)
        return "the timeout must be longer than zero";
    if (spec->timeout_ns > LIMIT_DURATION)
        return "the timeout is negative or longer than 100 years";
    if (has_zero_count(spec))
        return "`count` must be at least 1";
    if (spec->copies > 1 && !step->kind->bulk)
        return "this kind takes no copies";
    if (spec->copies > LIMIT_COPIES)
        return "there are more than 65535 copies";
    if (spec->payloads.len % step_copies(step) != 0)
        return "the payloads do not divide evenly among the copies";
    if (spec->payloads.len / step_copies(step) > LIMIT_PAYLOAD)
        return "the payload is larger than 64 KiB";
    return step->parcel ? check_parcel(step) : NULL;
}

static const char *join_parent(Step *step) {
    const Pb__Job *spec = step->spec;

    if (spec->parent >= step->plan->step_count)
        return "the parent is not an earlier step of this submission";
    if ((unsigned)spec->list > PB__CONTINUATION__CONTINUATION_FINALLY)
        return "the list is none of then, catch and finally";

    Step *parent = step->plan->steps[spec->parent - 1];
    *(parent->last_child ? &parent->last_child->sibling : &parent->first_child) = step;
    parent->last_child = step;
    return NULL;
}

const char *step_check(Step *step) {
    if (step->plan->step_count > LIMIT_PLAN_STEPS)
        return "the plan has more than 1000000 jobs";

    const char *cause = check_common_fields(step);
    if (!cause && step->kind->validate)
        cause = step->kind->validate(step);
    if (!cause && step->spec->parent)
        cause = join_parent(step);
    return cause;
}

static const char *cancelled_name(const Step *step) {
    const Pb__Job *spec = step->spec;
    return spec->kind_case == PB__JOB__KIND_CANCEL && *spec->cancel->name ? spec->cancel->name
                                                                          : NULL;
}

static int compare_steps(const void *a, const void *b) {
    return strcmp((*(Step *const *)a)->spec->name, (*(Step *const *)b)->spec->name);
}

static int compare_name_with_step(const void *name, const void *step) {
    return strcmp(name, (*(Step *const *)step)->spec->name);
}

static int resolve_name(Step *step, Step **by_name, size_t count, Fault *fault) {
    const char *name = cancelled_name(step);

    Step **found = bsearch(name, by_name, count, sizeof(*by_name), compare_name_with_step);
    if (!found)
        return fault_set(fault, EINVAL, "the plan has no job named \"%s\" to cancel", name);
    if ((found > by_name && compare_steps(found, found - 1) == 0) ||
        (found < by_name + count - 1 && compare_steps(found, found + 1) == 0))
        return fault_set(fault, EINVAL, "the cancel is ambiguous: several jobs are named \"%s\"",
                         name);
    step->target = *found;
    return 0;
}

int plan_resolve_names(Plan *plan, uint32_t *ret_step, Fault *fault) {
    size_t count = plan->step_count;
    Step **by_name = NULL;
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++) {
        if (!cancelled_name(plan->steps[i]))
            continue;
        if (!by_name) {
            by_name = calloc(count, sizeof(*by_name));
            if (!by_name)
                return -ENOMEM;
            memcpy(by_name, plan->steps, count * sizeof(*by_name));
            qsort(by_name, count, sizeof(*by_name), compare_steps);
        }
        r = resolve_name(plan->steps[i], by_name, count, fault);
        if (r < 0)
            *ret_step = (uint32_t)i + 1;
    }
    free(by_name);
    return r;
}
