/* What jobs inherit from the process that submitted them, shared among those jobs. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/frame.h"

typedef struct Caller {
    unsigned references;
    struct Scope *payer; /* may be NULL */
    Arena arena;
    const Pb__Caller *spec;
} Caller;

/* Takes over the arena that holds `spec`, unless it fails. */
Caller *caller_new(Arena *arena, const Pb__Caller *spec);

/* Counts it against a scope, which must outlast it. */
void caller_charge(Caller *caller, struct Scope *scope);

Caller *caller_hold(Caller *caller);
void caller_drop(Caller *caller);

/* All functions take NULL, for a client that has sent no Caller. */
mode_t caller_file_mode(const Caller *caller);

/* The cause for refusing a path, or NULL. */
const char *caller_check_path(const Caller *caller, ProtobufCBinaryData path);

/* Makes a checked path absolute. */
void caller_resolve(const Caller *caller, ProtobufCBinaryData path, char ret[static PATH_MAX]);
