#include "job/plan_unpack.h"

enum {
    FIRST_WIRE_ONLY_KIND = 100
};

static const char *check_storable(const Pb__Job *spec) {
    if (spec->id || spec->copies > 1 || spec->descriptors)
        return "a stored job takes no id, copies or descriptors";
    if ((unsigned)spec->kind_case >= FIRST_WIRE_ONLY_KIND)
        return "this kind cannot be stored";
    return NULL;
}

static const Kind *stored_kind_of(const Scope *scope, const Pb__Job *spec) {
    const Kind *kind = scope->runtime->kind_of(spec);
    return kind && kind->stored ? kind->stored : kind;
}

static int unpack_step(Plan *plan, ProtobufCBinaryData *frames, Caller *caller, Fault *fault) {
    Arena arena = {0};
    const Pb__Job *spec;
    Step *step = NULL;

    int r = frames_next(frames, &pb__job__descriptor, &arena, &spec);
    if (r == 0)
        step = plan_add(plan, &arena, spec, stored_kind_of(plan->scope, spec), caller);
    arena_free(&arena);

    if (r == -EBADMSG)
        return fault_set(fault, EINVAL, "it is not a frame with a job");
    if (!step)
        return fault_system(fault, ENOMEM, "cannot hold the plan");
    if (plan->scope->memory > LIMIT_CLIENT_MEMORY)
        return fault_system(fault, EDQUOT, "cannot hold the plan");

    const char *cause = check_storable(spec);
    if (!cause)
        cause = step_check(step);
    if (cause)
        return fault_set(fault, EINVAL, "%s", cause);
    return 0;
}

int plan_unpack(Scope *scope, ProtobufCBinaryData frames, Caller *caller, bool accepted, Plan **ret,
                uint32_t *ret_step, Fault *fault) {
    int r = 0;

    *ret = NULL;
    *ret_step = 0;
    Plan *plan = plan_new(scope);
    if (!plan)
        return fault_system(fault, ENOMEM, "cannot hold the plan");
    plan->accepted = accepted;

    for (uint32_t step = 1; r == 0 && frames.len > 0; step++) {
        r = unpack_step(plan, &frames, caller, fault);
        if (r < 0)
            *ret_step = step;
    }
    if (r == 0)
        r = plan_resolve_cancels(plan, ret_step, fault);
    if (r < 0) {
        plan_drop(plan);
        return r;
    }
    *ret = plan;
    return 0;
}

int plan_unpack_stored(Scope *scope, ProtobufCBinaryData frames, ProtobufCBinaryData caller,
                       Plan **ret) {
    AUTO_ARENA Arena arena = {0};
    const Pb__Caller *spec;
    uint32_t step;
    Fault fault;

    int r = message_unpack(caller, &pb__caller__descriptor, &arena, &spec);
    if (r < 0)
        return r;
    Caller *inherited = caller_new(&arena, spec);
    if (!inherited)
        return -ENOMEM;
    r = plan_unpack(scope, frames, inherited, true, ret, &step, &fault);
    caller_drop(inherited);
    return r;
}
