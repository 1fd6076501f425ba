/* Rule 3: the jobs that a client sends are gathered, and then start together or not at all. */
#pragma once

#include "job/scope.h"

typedef struct Submission Submission;

/* NULL if the scope has failed. */
Submission *submission_new(Scope *scope);

/* Forgets one that was not committed. */
void submission_discard(Submission *submission);

/*
 * Takes over the arena that holds `spec`. Returns -EPROTO if its id does not rise. What else goes
 * wrong shows later: as a refusal, as the job's error, or as the failure of the scope.
 */
int submission_add(Submission *submission, Arena *arena, const Pb__Job *spec, const Kind *kind,
                   Caller *caller);

/* Consumes the submission. False if it is refused, with the step and the cause filled in. */
bool submission_commit(Submission *submission, const Pb__Submit *submit, Pb__Refusal *refusal);
