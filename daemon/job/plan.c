#include "job/plan.h"

#include "common/map.h"
#include "common/utf8.h"
#include "job/kind.h"
#include "proto/fields.h"
#include "proto/limits.h"

Plan *plan_new(Scope *scope) {
    Plan *plan = malloc(sizeof(*plan));
    if (!plan)
        return NULL;
    *plan = (Plan){.references = 1, .scope = scope};
    scope->references++;
    return plan;
}

void plan_drop(Plan *plan) {
    if (!plan || --plan->references > 0)
        return;

    while (plan->step_count > 0) {
        Step *step = plan->steps[--plan->step_count];
        Arena arena = step->arena; /* the step itself lies in it */
        caller_drop(step->caller);
        fd_list_free(step->fd_list);
        arena_free(&arena);
    }
    scope_refund(plan->scope, plan->memory);
    scope_drop(plan->scope);
    free(plan->steps);
    free(plan);
}

static void plan_charge(Plan *plan, size_t bytes) {
    plan->memory += bytes;
    scope_owe(plan->scope, bytes);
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
        .running = LIST_INIT(step->running),
    };
    step->caller = caller_hold(caller);
    step->arena = *arena;
    plan_charge(plan, arena->size);
    *arena = (Arena){0};
    plan->steps[plan->step_count++] = step;
    return step;
}

const char *step_keep_cause(const Step *step, const char *cause) {
    Arena *arena = &step->plan->steps[step->index]->arena;
    size_t size = arena->size;

    const char *copy = arena_copy(arena, cause, strlen(cause) + 1);
    plan_charge(step->plan, arena->size - size);
    if (!copy)
        return "the job is invalid, and the daemon has no memory to say why";
    return copy;
}

static const char *check_fd_list(const Step *step) {
    switch (step->fd_list->error) {
    case 0:
        if (step->fd_list->count > step->kind->descriptors)
            return "this kind does not take that number of descriptors";
        return NULL;
    case ETOOMANYREFS: /* LIMIT_DESCRIPTORS */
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
    if (step->fd_list)
        return check_fd_list(step);
    return NULL;
}

static void join_list(Step *step, Step **last) {
    if (*last) {
        step->sibling = (*last)->sibling;
        (*last)->sibling = step;
    } else {
        step->sibling = step;
    }
    *last = step;
}

static const char *join_parent(Step *step) {
    const Pb__Job *spec = step->spec;
    Plan *plan = step->plan;

    if (spec->parent >= plan->step_count)
        return "the parent is not an earlier step of this submission";
    if (spec->parent && (unsigned)spec->list > PB__CONTINUATION__CONTINUATION_FINALLY)
        return "the list is none of then, catch and finally";
    if (spec->parent)
        join_list(step, &plan->steps[spec->parent - 1]->last_child[spec->list]);
    else
        join_list(step, &plan->last_root);
    return NULL;
}

/* A trigger is a frame within the job, so unpacking the job has not looked into it. */
static int check_trigger_known(const Pb__Job *spec, Fault *fault) {
    if (spec->kind_case != PB__JOB__KIND_EXEC)
        return 0;

    ProtobufCBinaryData frames = spec->exec->trigger;
    Arena arena = {0};
    const Pb__Job *trigger;
    int r = 0;
    if (frames_next(&frames, &pb__job__descriptor, &arena, &trigger) == 0)
        r = fields_check_known(&trigger->base, fault);
    arena_free(&arena);
    return r;
}

/* A plan that is already stored keeps the meaning that it was accepted with. */
static const char *check_known(const Step *step) {
    Fault fault;

    if (step->spec->kind_case == PB__JOB__KIND_SETTLE) /* which fails its messages first */
        return NULL;
    if (step->plan->accepted || (fields_check_known(&step->spec->base, &fault) == 0 &&
                                 check_trigger_known(step->spec, &fault) == 0))
        return NULL;
    return step_keep_cause(step, fault.message);
}

const char *step_check(Step *step) {
    if (step->plan->step_count > LIMIT_PLAN_STEPS)
        return "the plan has more than 1000000 jobs";

    const char *cause = check_known(step);
    if (!cause)
        cause = check_common_fields(step);
    if (!cause && step->kind->validate)
        cause = step->kind->validate(step);
    if (!cause)
        cause = join_parent(step);
    return cause;
}

/* A name that a plan cancels, and the steps that have it. */
typedef struct Target {
    const char *name;
    Step *step;
    size_t count;
} Target;

/* Empty unless the step cancels by name. */
static const char *cancelled_name(const Step *step) {
    return step->spec->kind_case == PB__JOB__KIND_CANCEL ? step->spec->cancel->name : "";
}

static int collect_targets(const Plan *plan, Map *targets) {
    for (size_t i = 0; i < plan->step_count; i++) {
        const char *name = cancelled_name(plan->steps[i]);
        if (!*name || map_find_name(targets, name))
            continue;
        Target *target = malloc(sizeof(*target));
        if (!target)
            return -ENOMEM;
        *target = (Target){.name = name};
        if (map_add(targets, target) < 0) {
            free(target);
            return -ENOMEM;
        }
    }
    for (size_t i = 0; targets->count > 0 && i < plan->step_count; i++) {
        Target *target = map_find_name(targets, plan->steps[i]->spec->name);
        if (target) {
            target->step = plan->steps[i];
            target->count++;
        }
    }
    return 0;
}

static int resolve_cancel(Step *step, const Map *targets, Fault *fault) {
    const Target *target = map_find_name(targets, cancelled_name(step));

    if (!target)
        return 0;
    if (target->count == 0)
        return fault_set(fault, EINVAL, "the plan has no job named \"%s\" to cancel", target->name);
    if (target->count > 1)
        return fault_set(fault, EINVAL, "the cancel is ambiguous: several jobs are named \"%s\"",
                         target->name);
    step->target = target->step;
    return 0;
}

int plan_resolve_cancels(Plan *plan, uint32_t *ret_step, Fault *fault) {
    Map targets = MAP_BY_NAME;

    int r = collect_targets(plan, &targets);
    if (r < 0)
        fault_system(fault, -r, "cannot hold the plan");
    for (size_t i = 0; r == 0 && targets.count > 0 && i < plan->step_count; i++) {
        r = resolve_cancel(plan->steps[i], &targets, fault);
        if (r < 0)
            *ret_step = (uint32_t)i + 1;
    }
    map_clear(&targets, free);
    return r;
}
