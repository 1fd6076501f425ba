#include "job/unpacker.h"

enum {
    FIRST_WIRE_ONLY_KIND = 100
};

static const char *check_storable(const Pb__Job *spec) {
    if (spec->id || spec->copies > 1 || spec->descriptors)
        return "a stored job takes no id, copies or descriptors";
    return (unsigned)spec->kind_case < FIRST_WIRE_ONLY_KIND ? NULL : "this kind cannot be stored";
}

static const Kind *stored_kind_of(const Scope *scope, const Pb__Job *spec) {
    const Kind *kind = scope->runtime->kind_of(spec);
    return kind && kind->stored ? kind->stored : kind;
}

static int unpack_step(Unpacker *unpacker, Fault *fault) {
    Scope *scope = unpacker->plan->scope;
    Arena arena = {0};
    const Pb__Job *spec;

    unpacker->step++;
    int r = frames_next(&unpacker->frames, &pb__job__descriptor, &arena, &spec);
    Step *step = r == 0 ? plan_add(unpacker->plan, &arena, spec, stored_kind_of(scope, spec),
                                   unpacker->caller)
                        : NULL;
    arena_free(&arena);

    if (r == -EBADMSG)
        return fault_set(fault, EINVAL, "it is not a frame with a job");
    if (!step || scope->memory > LIMIT_CLIENT_MEMORY)
        return fault_system(fault, step ? EDQUOT : ENOMEM, "cannot hold the plan");
    const char *cause = check_storable(spec) ?: step_check(step);
    return cause ? fault_set(fault, EINVAL, "%s", cause) : 0;
}

void unpacker_begin(Unpacker *unpacker, Scope *scope, ProtobufCBinaryData frames, Caller *caller,
                    bool accepted) {
    *unpacker = (Unpacker){
        .plan = caller ? plan_new(scope) : NULL, .caller = caller_hold(caller), .frames = frames};
    if (unpacker->plan)
        unpacker->plan->accepted = accepted;
}

int unpacker_proceed(Unpacker *unpacker, Fault *fault) {
    if (!unpacker->plan)
        return fault_system(fault, ENOMEM, "cannot hold the plan");
    for (TimeSlice slice = {0}; unpacker->frames.len > 0;) {
        int r = time_slice_step(&slice) ? unpack_step(unpacker, fault) : UNPACKER_GOES_ON;
        if (r != 0)
            return r;
    }
    return plan_check_names(unpacker->plan, &unpacker->step, fault);
}

void unpacker_end(Unpacker *unpacker) {
    plan_drop(unpacker->plan);
    caller_drop(unpacker->caller);
    *unpacker = (Unpacker){0};
}
