#include "engine/calls/likeness.h"

#include <sys/stat.h>

#include "engine/jobs/definition.h"
#include "proto/surroundings.h"

static bool is_same_place(ProtobufCBinaryData a, ProtobufCBinaryData b, Arena *arena) {
    struct stat first, second;

    if (arena->failed)
        return false;
    if (bytes_equal(a, b))
        return true;
    return stat((char *)a.data, &first) == 0 && stat((char *)b.data, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static ProtobufCBinaryData resolve(ProtobufCBinaryData path, const Pb__Caller *caller,
                                   Arena *arena) {
    Pb__Exec there = PB__EXEC__INIT;

    there.chdir = path;
    return surroundings_directory(&there, caller, arena);
}

/* Gives the second path the first one's spelling, if they mean the same. */
static void unify(ProtobufCBinaryData first, Description a, ProtobufCBinaryData *second,
                  Description b, Arena *arena) {
    if (is_same_place(resolve(first, a.caller, arena), resolve(*second, b.caller, arena), arena))
        *second = first;
}

/* NULL if it has none. */
static Pb__Job *trigger_of(const Pb__Exec *exec, Arena *arena) {
    ProtobufCBinaryData frame = exec->trigger;
    Pb__Job *trigger;

    return frames_next(&frame, &pb__job__descriptor, arena, &trigger) == 0 ? trigger : NULL;
}

static bool have_same_trigger(Description a, Description b, Arena *arena) {
    Pb__Job *first = trigger_of(a.exec, arena), *second = trigger_of(b.exec, arena);

    if (!first || !second || first->kind_case != second->kind_case)
        return !first && !second;
    if (first->kind_case == PB__JOB__KIND_WATCH) {
        unify(first->watch->path, a, &second->watch->path, b, arena);
        for (size_t i = 0; i < MIN(first->watch->n_paths, second->watch->n_paths); i++)
            unify(first->watch->paths[i], a, &second->watch->paths[i], b, arena);
    }
    if (first->kind_case == PB__JOB__KIND_CONNECT)
        unify(first->connect->address, a, &second->connect->address, b, arena);
    if (first->kind_case == PB__JOB__KIND_TIMER && !*first->timer->tz &&
        strcmp(second->timer->tz, a.caller->zone) == 0)
        second->timer->tz = "";
    return bytes_equal(message_pack(&first->base, arena), message_pack(&second->base, arena));
}

static bool have_same_directory(Description a, Description b, Arena *arena) {
    if (surroundings_need_home(a.exec) && bytes_equal(a.exec->chdir, b.exec->chdir))
        return true; /* HOME is inherited */
    return is_same_place(surroundings_directory(a.exec, a.caller, arena),
                         surroundings_directory(b.exec, b.caller, arena), arena);
}

/* All that is compared byte for byte. */
static ProtobufCBinaryData pack_rest(Pb__Exec exec, bool with_clean_env, Arena *arena) {
    if (exec_needs_queue(&exec))
        exec.queue = (char *)queue_name_or_default(exec.queue);
    exec.name = "";
    exec.n_after = exec.n_after_any = 0;
    exec.detach = exec.replace = exec.warns = false;
    exec.clean_env = exec.clean_env && with_clean_env;
    exec.chdir = exec.trigger = exec.trigger_label = exec.jobs_file = bytes_of(NULL, 0);
    return message_pack(&exec.base, arena);
}

int job_is_like(const StoredJob *job, Description wanted, Fault *fault) {
    AUTO_ARENA Arena scratch = {0};
    Pb__Exec exec;
    Description stored = {.exec = &exec};

    if (job->spec->job->kind_case != PB__JOB__KIND_EXEC)
        return 0;
    int r = definition_of(job, &scratch, &exec, &stored.caller, fault);
    if (r != 0)
        return r;
    bool same_file = bytes_equal(exec.jobs_file, wanted.exec->jobs_file);
    bool is_like = bytes_equal(pack_rest(exec, same_file, &scratch),
                               pack_rest(*wanted.exec, same_file, &scratch)) &&
                   have_same_trigger(stored, wanted, &scratch) &&
                   have_same_directory(stored, wanted, &scratch);
    return scratch.failed ? out_of_memory(fault, "compare the jobs") : is_like;
}
