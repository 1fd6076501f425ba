/* Why a message's attempts failed. The errors share a row with its answer, and outlast that. */
#pragma once

#include "engine/messages/bundle.h"

/*
 * Replaces the answer but for its errors, and adds one to those. Either may be NULL. Call it before
 * the attempt is counted. 0 or -ENOMEM.
 */
int errors_keep(Message *message, const Pb__Answer *answer, Pb__AttemptError *error);

/* For an attempt that its worker did not settle. */
void errors_add_cause(Message *message, Pb__Cause cause, uint64_t now);

/* Empty if a worker settled the attempt, or if there was none. */
char *cause_text(Pb__Cause cause);
