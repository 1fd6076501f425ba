#include "job/plan.h"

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

static void free_steps(Task *freeing) {
    Plan *plan = CONTAINER_OF(freeing, Plan, freeing);
    Scope *scope = plan->scope;

    for (TimeSlice slice = {0}; plan->step_count > 0;) {
        if (!time_slice_step(&slice)) {
            task_init(freeing, free_steps);
            loop_add_cleanup(&scope->runtime->loop, freeing);
            return;
        }
        Step *step = plan->steps[--plan->step_count];
        Arena arena = step->arena;
        caller_drop(step->caller);
        fd_list_free(step->fd_list);
        arena_free(&arena);
    }
    names_clear(&plan->labels);
    free(plan->steps);
    free(plan);
    scope_drop(scope);
}

void plan_drop(Plan *plan) {
    if (!plan || --plan->references > 0)
        return;
    scope_refund(plan->scope, plan->memory);
    free_steps(&plan->freeing);
}

static void plan_charge(Plan *plan, size_t bytes) {
    plan->memory += bytes;
    scope_owe(plan->scope, bytes);
}

static bool label_is_unclear(const Label *label) {
    return label->cancelled && label->bearers != 1;
}

/* A new label lives in the arena of the step that first uses it. */
static Label *label_of(Plan *plan, Arena *arena, const char *text) {
    NameLink *name = names_find(&plan->labels, text);
    if (name)
        return CONTAINER_OF(name, Label, name);

    Label *label = arena_copy(arena, &(Label){.name.text = text}, sizeof(*label));
    return label && names_add(&plan->labels, &label->name) == 0 ? label : NULL;
}

static int use_label(Step *step, Arena *arena, const char *text, bool cancels) {
    Plan *plan = step->plan;

    if (!*text)
        return 0;
    Label *label = label_of(plan, arena, text);
    if (!label)
        return -ENOMEM;

    plan->unclear_labels -= label_is_unclear(label);
    if (cancels) {
        step->target = label;
        label->cancelled = true;
    } else {
        label->step = step;
        label->bearers++;
    }
    plan->unclear_labels += label_is_unclear(label);
    return 0;
}

/* Names are matched as the steps arrive, which leaves nothing to do for all of them at once. */
static int use_labels(Step *step, Arena *arena) {
    const Pb__Job *spec = step->spec;

    int r = use_label(step, arena, spec->name, false);
    if (r == 0 && spec->kind_case == PB__JOB__KIND_CANCEL)
        r = use_label(step, arena, spec->cancel->name, true);
    if (r < 0)
        names_clear(&step->plan->labels); /* one may be in this arena, which is about to go */
    return r;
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
    if (!spec->id && use_labels(step, arena) < 0)
        return NULL;
    step->caller = caller_hold(caller);
    step->arena = *arena;
    plan_charge(plan, arena->size);
    *arena = (Arena){0};
    return plan->steps[plan->step_count++] = step;
}

const char *step_keep_cause(const Step *step, const char *cause) {
    Arena *arena = &step->plan->steps[step->index]->arena;
    size_t size = arena->size;

    const char *copy = arena_copy(arena, cause, strlen(cause) + 1);
    plan_charge(step->plan, arena->size - size);
    return copy ?: "the job is invalid, and the daemon has no memory to say why";
}

static const char *check_fd_list(const Step *step) {
    switch (step->fd_list->error) {
    case 0:
        return step->fd_list->count <= step->kind->descriptors
                   ? NULL
                   : "this kind does not take that number of descriptors";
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
    return step->fd_list ? check_fd_list(step) : NULL;
}

static void join_list(Step *step, Step **last) {
    Step *before = *last ?: step;
    step->sibling = before->sibling;
    before->sibling = *last = step;
}

static const char *join_parent(Step *step) {
    const Pb__Job *spec = step->spec;
    Plan *plan = step->plan;

    if (spec->parent >= plan->step_count)
        return "the parent is not an earlier step of this submission";
    if (spec->parent && (unsigned)spec->list > PB__CONTINUATION__CONTINUATION_FINALLY)
        return "the list is none of then, catch and finally";
    join_list(step, spec->parent ? &plan->steps[spec->parent - 1]->last_child[spec->list]
                                 : &plan->last_root);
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
    return cause ?: join_parent(step);
}

int plan_check_names(const Plan *plan, uint32_t *ret_step, Fault *fault) {
    for (size_t i = 0; plan->unclear_labels > 0 && i < plan->step_count; i++) {
        const Label *label = plan->steps[i]->target;
        if (!label || !label_is_unclear(label))
            continue;
        *ret_step = (uint32_t)i + 1;
        if (label->bearers == 0)
            return fault_set(fault, EINVAL, "the plan has no job named \"%s\" to cancel",
                             label->name.text);
        return fault_set(fault, EINVAL, "the cancel is ambiguous: several jobs are named \"%s\"",
                         label->name.text);
    }
    return 0;
}
