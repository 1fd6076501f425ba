/* Entries and queues as rows of the store. commit.c decides when they are written. */
#pragma once

#include "registry/commit.h"

/* Each adds the statements that bring the store up to date with it. */
void rows_write_entry(Commits *commits, Entry *entry);
void rows_write_queue(StoreRequest *request, JobQueue *queue);
