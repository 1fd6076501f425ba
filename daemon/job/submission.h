/* Rule 3: the jobs that a client sends are gathered, and then start together or not at all. */
#pragma once

#include "job/scope.h"

typedef struct Submission Submission;

/* NULL if the scope has failed. */
Submission *submission_new(Scope *scope);

/* Forgets one that was not committed. */
void submission_discard(Submission *submission);

/*
 * Takes over the arena that holds `spec`, and the descriptor list, if it keeps the job. Returns
 * -EPROTO if its id does not rise. What else goes wrong shows later: as a refusal, as the job's
 * error, or as the failure of the scope.
 */
int submission_add(Submission *submission, Arena *arena, const Pb__Job *spec, const Kind *kind,
                   Caller *caller, FdList **fd_list);

/* Consumes the submission. -EINVAL if it is refused, with the step's number and the fault. */
int submission_commit(Submission *submission, const Pb__Submit *submit, uint32_t *ret_step,
                      Fault *fault);
