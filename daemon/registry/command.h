/* A command's attempts: what the keeper is asked to run, and what follows from its answer. */
#pragma once

#include "keeper.pb-c.h"
#include "registry/entry.h"

extern const EntryType command_type;

/* Whether an input becomes a further argument, for want of a placeholder. */
bool command_appends_input(const Pb__Exec *exec);

/* The arguments and the file for output, with the input put in. NULL if memory runs out. */
ProtobufCBinaryData *command_argv(const Pb__Exec *exec, Input input, Arena *arena,
                                  size_t *ret_count);
ProtobufCBinaryData command_output(const Pb__Exec *exec, Input input, Arena *arena);

void command_start(Entry *entry);

/* The entry has a mark, and may have started. It counts as running until the keeper says otherwise.
 */
void command_recover(Entry *entry);

/* What the keeper says of an attempt, of whichever job. */
void command_report(Registry *registry, const Pb__Run *run);

/* The keeper says that this attempt never began, and now never will. */
void command_withdrawn(Registry *registry, const Pb__Attempt *attempt);

/* A keeper has told all that it knows, and this running entry may or may not have been in it. */
void command_reconcile(Entry *entry, uint64_t epoch);
