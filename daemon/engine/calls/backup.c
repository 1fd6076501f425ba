/* A snapshot that lasts as long as its call. The client copies it, so no target can hang us. */
#include "engine/calls/calls.h"
#include "engine/commands/intents.h"
#include "engine/commit.h"
#include "engine/waiter.h"
#include "store/snapshot.h"

typedef struct BackupWaiter {
    Waiter waiter;
    Snapshot snapshot;
} BackupWaiter;

static void check(Waiter *waiter) {
    /* It has its one answer, and waits for the client to cancel it. */
}

static void release(Waiter *waiter) {
    snapshot_remove(&((BackupWaiter *)waiter)->snapshot);
}

int call_backup(Engine *engine, Call *call, Fault *fault) {
    static const WaiterType type = {
        .size = sizeof(BackupWaiter), .check = check, .release = release, .needs_no_commit = true};
    BackupWaiter *backup = waiter_new(engine, call, &type);
    if (!backup)
        return out_of_memory(fault, "make a backup");

    /* In the copy, a command with an intent would count as interrupted though it never began. */
    LIST_EACH(JobQueue, queue, &engine->queues, link)
        intents_withdraw(queue);
    engine_commit(engine);

    if (snapshot_take(&backup->snapshot, &engine->store.database, fault) < 0) {
        waiter_fail(&backup->waiter, fault);
        return CALL_WAITS;
    }
    const char *name = backup->snapshot.name;
    call->event.has_data_case = PB__EVENT__HAS_DATA_DATA;
    call->event.data = bytes_of(arena_copy_string(&call->arena, name), strlen(name));
    waiter_send(&backup->waiter);
    return CALL_WAITS;
}
