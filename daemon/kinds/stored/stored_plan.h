/*
 * A stored plan while it runs, in a scope of its own.
 *
 * Each report has its events and a checkpoint of each job that has changed, so after a restart it
 * goes on from between two callbacks. Before a job with an effect starts, the lane stands still
 * until it is on disk that it may have. The jobs behind it wait too, which keeps their order.
 */
#pragma once

#include "engine/engine.h"
#include "job/runtime.h"

/* Takes over the order, unless it gives -ENOMEM. */
int stored_plan_start(Runtime *runtime, Order *order);

/* Its `finally` lists still run. */
void stored_plan_cancel(Runtime *runtime, uint64_t job);

/* Runs the loop, briefly, until each plan stands still with no effect in doubt, and has said so. */
void stored_plans_rest(Runtime *runtime);
