/*
 * A plan that runs with no client, in a scope of its own.
 *
 * Its events and a checkpoint of each live job are stored together, so after a restart it goes on
 * from between two callbacks. Before a job with an effect starts, the lane stands still until it is
 * on disk that it may have; the jobs behind it wait too, which keeps their order.
 */
#pragma once

#include "registry/entry.h"

extern const EntryType plan_type;

/* Runs the loop, briefly, until each plan stands still with no effect in doubt. */
void stored_plans_rest(Registry *registry);

/* Adds most of a plan's rows to a transaction, ahead of its own. False if the turn was too short.
 */
bool stored_plan_write_ahead(Entry *entry, StoreRequest *request);
