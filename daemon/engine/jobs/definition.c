#include "engine/jobs/definition.h"

#include "engine/jobs/arguments.h"

int definition_of(const StoredJob *job, Arena *arena, Pb__Exec *ret, const Pb__Caller **ret_caller,
                  Fault *fault) {
    SpecBulk bulk;

    int r = spec_read_bulk(job->spec, arena, &bulk, fault);
    if (r < 0)
        return r;
    *ret = *job->spec->exec;
    ret->name = (char *)job->name;
    ret->argv = arguments_of(job, arena, &ret->n_argv);
    ret->output = output_of(job, arena);
    ret->stdin = bulk.body;
    ret->columns = ret->at_once = 0;
    ret->each = ret->halt = ret->placeholders = ret->fresh_stdin = false;

    r = message_unpack(bulk.caller, &pb__caller__descriptor, arena, ret_caller);
    if (r < 0 || arena->failed)
        return fault_system(fault, r < 0 ? -r : ENOMEM, "cannot read job %" PRIu64, job->id);
    return 0;
}

int record_add_definition(Pb__Record *record, const StoredJob *job, Arena *arena, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Caller *caller;
    Pb__Exec exec;

    if (job->spec->job->kind_case != PB__JOB__KIND_EXEC || job->schedule || job->removed)
        return 0;
    int r = definition_of(job, &scratch, &exec, &caller, fault);
    if (r != 0)
        return r;
    record->definition = message_pack(&exec.base, arena);
    record->revision = job->spec->id;
    if (!*record->tz)
        record->tz = arena_copy_string(arena, caller->zone);
    record->directory = bytes_copy(arena, caller->directory);
    return arena->failed ? out_of_memory(fault, "describe the job") : 0;
}

bool definition_must_stay(const StoredJob *job) {
    const Pb__Exec *exec = job->spec->exec;
    Fault fault;

    if (exec->jobs_file.len == 0 || exec->repeats || exec->restart == PB__RESTART__RESTART_ALWAYS ||
        !*job->name)
        return false;
    Query query = STORE_QUERY(&stored_engine(job)->store, SQL_JOB_BY_NAME, TEXT(job->name));
    bool has_later = query_next(&query) && query.columns[COLUMN_ID].integer > job->id;
    return query_end(&query, 0, &fault) < 0 || !has_later;
}
