/*
 * For a job that starts or stops on a thread, as a watch does, yet must seem to have done so within
 * its callback.
 *
 * Until each setup of a scope has ended, its lane stands still, its client is sent nothing, and the
 * jobs that it starts are held back. A mount may hang, so this lasts LIMIT_SETUP at most.
 */
#pragma once

#include "job/scope.h"

/* All zeros is one that is not under way. */
typedef struct Setup {
    Scope *scope; /* NULL once it has ended, or is no longer waited for */
    List in_scope;
} Setup;

void setup_begin(Setup *setup, Scope *scope);
void setup_end(Setup *setup);

/* Whether nobody can know yet that the job has started. */
static inline bool setup_is_unseen(const Setup *setup) {
    return setup->scope && !scope_is_stored(setup->scope);
}
