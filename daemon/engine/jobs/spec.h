/* What does not change about a stored job. The jobs of one `--each` share it, and so do runs. */
#pragma once

#include "engine/core.h"

#define DEFAULT_QUEUE "default"
#define NO_QUEUE "" /* the queue of jobs that wait for none */

/* The large parts. Once they are stored, they are read only when they are needed. */
typedef struct SpecBulk {
    ProtobufCBinaryData caller; /* packed */
    ProtobufCBinaryData body;   /* standard input, or a plan's steps */
} SpecBulk;

typedef struct References {
    char **ids;
    size_t count;
} References;

typedef struct Spec {
    uint64_t id; /* that of its first job; as a signed number, negative if it replaced another */
    Engine *engine;
    unsigned references;
    Arena arena;
    ProtobufCBinaryData packed;
    const Pb__Job *job; /* with ids in place of the names of other jobs */

    const Pb__Exec *exec;   /* with nothing set, unless it is a command */
    const Pb__Job *trigger; /* or NULL */
    const char *name, *queue;
    int32_t priority;
    References after, after_any;

    bool stored;
    uint64_t written_in; /* a transaction */
    SpecBulk unsaved;
    size_t caller_size, body_size;
} Spec;

/* Copies its parts. NULL if memory runs out. */
Spec *spec_new(Engine *engine, uint64_t id, const Pb__Job *job, SpecBulk bulk);

/* From memory, or else from the store. */
int spec_get(Engine *engine, uint64_t id, Spec **ret, Fault *fault);

Spec *spec_hold(Spec *spec);
void spec_drop(Spec *spec);

/* Copies into the arena. */
int spec_read_bulk(const Spec *spec, Arena *arena, SpecBulk *ret, Fault *fault);
int spec_read_caller(const Spec *spec, Arena *arena, const Pb__Caller **ret, Fault *fault);

/* Adds it to the transaction, unless the store has it. */
void spec_write(Spec *spec);
void spec_committed(Spec *spec);

static inline bool spec_is_revised(const Spec *spec) {
    return (int64_t)spec->id < 0;
}

static inline const char *queue_name_or_default(const char *name) {
    return *name ? name : DEFAULT_QUEUE;
}

/* Any other goes through a queue only if it names one. */
bool exec_needs_queue(const Pb__Exec *exec);

static inline const char *exec_queue_name(const Pb__Exec *exec) {
    return exec_needs_queue(exec) ? queue_name_or_default(exec->queue) : exec->queue;
}

static inline uint32_t spec_slots(const Spec *spec) {
    return MAX(spec->exec->slots, 1);
}

/* The jobs that it waits for: first those that must end `ok`, and then the others. */
static inline size_t spec_parent_count(const Spec *spec) {
    return spec->after.count + spec->after_any.count;
}

uint64_t spec_parent(const Spec *spec, size_t index);
