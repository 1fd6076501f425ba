/*
 * A command's directory and variables: its caller's, as its `chdir`, `clean_env` and `env` change
 * them. Results end in a NUL, and may be in the arena: check `arena->failed`.
 */
#pragma once

#include "common/arena.h"
#include "phase.pb-c.h"

#define CLEAN_PATH "/usr/local/bin:/usr/bin:/bin"

static inline bool surroundings_differ(const Pb__Exec *exec) {
    return exec->n_env > 0 || exec->clean_env || exec->chdir.len > 0;
}

/* Absolute. As for the shell's `cd`, ".." takes away the name before it. */
ProtobufCBinaryData surroundings_directory(const Pb__Exec *exec, const Pb__Caller *caller,
                                           Arena *arena);

/* Its `data` is NULL if the command does not have it. */
ProtobufCBinaryData surroundings_variable(const Pb__Exec *exec, const Pb__Caller *caller,
                                          const char *name);

/* Whether `chdir` is "~" or begins with "~/". */
bool surroundings_need_home(const Pb__Exec *exec);

/* A copy of the caller with the command's directory and variables. */
Pb__Caller surroundings_apply(const Pb__Exec *exec, const Pb__Caller *caller, Arena *arena);

/* NAME=VALUE. */
ProtobufCBinaryData surroundings_assignment(const char *name, ProtobufCBinaryData value,
                                            Arena *arena);
