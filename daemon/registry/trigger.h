/*
 * What a stored job waits for. It is an ordinary job of its kind, alone in a scope, and its
 * checkpoint is kept with the entry.
 */
#pragma once

#include "registry/entry.h"

/* Whether a command's trigger is valid, before it is added. */
int trigger_check(Scope *scope, const Step *step, Fault *fault);

static inline bool trigger_is_awaited(const Entry *entry) {
    return spec_has_trigger(entry_spec(entry)) && !entry->progress.schedule &&
           !entry->progress.triggered && !entry->progress.cancelling;
}

/* A delay counts from the add, and a pid must be caught before it is reused. Others can wait. */
bool trigger_starts_at_once(const Entry *entry);

/* Both do nothing if that is how it is. */
void trigger_start(Entry *entry);
void trigger_stop(Entry *entry);

/* Brings Progress.checkpoint up to date, for a transaction. */
void trigger_save(Entry *entry, StoreRequest *request);

/* When it is next due, or 0. */
uint64_t trigger_next_at(const Entry *entry);

/* A description's trigger, in the arena. NULL if it has none, or if memory runs out. */
const Pb__Job *trigger_spec(const Pb__Job *spec, Arena *arena);
