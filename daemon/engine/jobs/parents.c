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

int refuse_circle_of(const StoredJob *job, uint64_t parent, Fault *fault) {
    return fault_set(fault, ELOOP,
                     "job %" PRIu64 " cannot wait for job %" PRIu64 ", which may be waiting for it",
                     job->id, parent);
}

bool spec_has_parent(const Spec *spec, uint64_t id) {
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
        int r = spec_has_parent(former, id)
                    ? 0
                    : stored_require(engine, reference, &parent, &id, fault);
        if (r == 0 && parent && must_succeed)
            r = check_can_succeed(parent->spec->exec, reference, fault);
        if (r != 0)
            return r;
        ids[i] = arena_copy_string(scratch, reference_of(id).text);
    }
    *references = ids;
    return scratch->failed ? out_of_memory(fault, "add the job") : 0;
}
