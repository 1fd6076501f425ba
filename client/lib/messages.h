/* The inside of puts, workers and settlements. */
#pragma once

#include "lib/handle.h"

/* What a worker or a settlement needs to carry on with the next daemon. */
typedef struct Lasting {
    uint64_t worker; /* its name on the wire; 0 for a settlement */
    uint64_t received;
    uint64_t lease_ns, renewed;
    phase_callback *on_revoked;
    bool finishing;
    Buffer frame; /* its Job, once that has been sent */
} Lasting;

/* ---- messages.c ---- */

/* Before a submission: joins neighbours that can share a description, and keeps what must last. */
void messages_prepare(phase_t *phase);

/* The last event of a description, for each job that shared it. */
void messages_hear(phase_t *phase, Record *first, const Pb__Event *sent, phase_event event);

/* ---- workers.c ---- */

void worker_hear(phase_t *phase, Record *record, const Pb__Event *sent, phase_event event);

/* Before the connection closes, so that messages whose callback never ran use no attempt. */
void workers_leave(phase_t *phase);

/* ---- recovery.c ---- */

/* NULL if memory runs out, which breaks the handle. */
Lasting *lasting_get(phase_t *phase, Record *record);
void lasting_free(Lasting *lasting);

/* The daemon is gone and the outbox is empty: fails the jobs that do not last. */
void recovery_begin(phase_t *phase);

/* One step towards the next daemon. True once it has the jobs that lasted. */
bool recovery_proceed(phase_t *phase, bool wait);
