/* A stored job's trigger while it is armed: an ordinary job of its kind, alone in a scope. */
#pragma once

#include "engine/engine.h"
#include "job/scope.h"

/* Whether a command's trigger is valid, before it is added. */
int trigger_check(Scope *scope, const Step *step, Fault *fault);

/* Both take over the order, unless the first gives -ENOMEM. */
int armed_trigger_start(Runtime *runtime, Order *order);
void armed_trigger_set_output(Runtime *runtime, Order *order);

void armed_trigger_stop(Runtime *runtime, uint64_t job);
