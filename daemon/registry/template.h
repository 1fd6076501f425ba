/* What does not change about a stored job. The jobs of one `--each` share it. */
#pragma once

#include "job/plan_unpack.h"
#include "proto/placeholders.h"
#include "proto/reference.h"

#define DEFAULT_QUEUE "default"
#define NO_QUEUE "" /* the queue of jobs that wait for none */

typedef struct Registry Registry;

/* A packed Caller. Equal ones are kept once, since an environment dwarfs the rest of a job. */
typedef struct Origin {
    ProtobufCBinaryData packed;
    ProtobufCBinaryData directory;
    unsigned references;
    uint8_t bytes[];
} Origin;

typedef struct Template {
    uint64_t id; /* that of its first job; as a signed number, negative if it replaced another */
    Registry *registry;
    unsigned references;
    bool stored;    /* or on its way to the store */
    bool confirmed; /* it has arrived there */
    Origin *origin;
    const Pb__Job *spec; /* with ids in place of the names of other jobs */
    ProtobufCBinaryData packed;
    ProtobufCBinaryData body; /* standard input, or a plan's steps: no listing reads it */
    Arena arena;
} Template;

/* The one with that id, which is made from copies of the rest if it is not in memory. */
int template_get(Registry *registry, uint64_t id, ProtobufCBinaryData spec,
                 ProtobufCBinaryData caller, ProtobufCBinaryData body, Template **ret);
void template_drop(Template *template);

/* plan_unpack() for steps that inherit from the template's caller. */
int template_unpack(const Template *template, ProtobufCBinaryData frames, Scope *scope, Plan **ret,
                    Fault *fault);

/* As message_unpack(), but it refuses a description of anything that cannot be stored. */
int spec_unpack(ProtobufCBinaryData packed, Arena *arena, const Pb__Job **ret);

/* Those of a plan are all unset. */
static inline const Pb__Exec *spec_policies(const Pb__Job *spec) {
    static const Pb__Exec none = PB__EXEC__INIT;
    return spec->kind_case == PB__JOB__KIND_EXEC ? spec->exec : &none;
}

static inline const char *spec_name(const Pb__Job *spec) {
    return spec->kind_case == PB__JOB__KIND_PUT ? spec->put->name : spec_policies(spec)->name;
}

/* For the job at that place among those of one `each`, from 0. */
static inline Input spec_input(const Pb__Job *spec, ProtobufCBinaryData text, uint64_t index) {
    return (Input){
        .text = text, .number = index + 1, .only_whole = !spec_policies(spec)->placeholders};
}

static inline bool spec_has_trigger(const Pb__Job *spec) {
    return spec_policies(spec)->trigger.len > 0;
}

static inline const char *queue_name_or_default(const char *name) {
    return *name ? name : DEFAULT_QUEUE;
}

static inline const char *spec_queue(const Pb__Job *spec) {
    if (spec->kind_case == PB__JOB__KIND_PUT)
        return spec->put->queue;
    if (*spec_policies(spec)->queue)
        return spec->exec->queue;
    return spec->kind_case == PB__JOB__KIND_EXEC && !spec_has_trigger(spec) ? DEFAULT_QUEUE
                                                                            : NO_QUEUE;
}

/* The jobs that it waits for: first those that must end `ok`, and then the others. */
static inline size_t spec_parent_count(const Pb__Job *spec) {
    return spec_policies(spec)->n_after + spec_policies(spec)->n_after_any;
}

static inline const char *spec_parent(const Pb__Job *spec, size_t index) {
    const Pb__Exec *exec = spec_policies(spec);
    return index < exec->n_after ? exec->after[index] : exec->after_any[index - exec->n_after];
}

/* The cause for refusing the name of a job or a queue, or NULL. */
const char *name_check(const char *name);
