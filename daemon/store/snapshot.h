/*
 * The store and the logs as they are at one moment, in a folder of snapshots/ for a client to copy.
 * The logs are hard links, so they take no room and outlast their jobs' removal.
 */
#pragma once

#include "store/database.h"

#define SNAPSHOTS_FOLDER "snapshots"

typedef struct Snapshot {
    char name[sizeof(SNAPSHOTS_FOLDER "/XXXXXX")]; /* within the state folder; "" if none */
} Snapshot;

/* Not during a transaction. Call snapshot_remove() in any case. */
int snapshot_take(Snapshot *snapshot, Database *database, Fault *fault);

/* Its store goes first. So a client that copies the store last knows that it has missed no log. */
void snapshot_remove(const Snapshot *snapshot);

/* Those of a daemon that has crashed. */
void snapshots_remove_all(void);
