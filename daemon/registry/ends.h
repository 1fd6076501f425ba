/*
 * How many ended jobs the store keeps, in each state.
 *
 * A row carries its own share as one number, with a byte for each state, since a row of messages
 * has several. The totals are summed once at the start, and then follow each row that is written.
 */
#pragma once

#include "registry/entry.h"

enum {
    END_STATES = PB__STATE__STATE_INTERRUPTED + 1 - PB__STATE__STATE_OK
};

uint64_t ends_of(const Entry *entry);

/* Brings the totals up to date with an entry that is being written. */
void ends_recount(Entry *entry);

/* The RowHandler for SQL_ENDS. */
int ends_load(void *registry, const Value *columns, size_t count);
