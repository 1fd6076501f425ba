/*
 * Telling of a job's end. A hook, and a mail too, is an ordinary command that is added in the pass
 * that ends the job. So one transaction stores both, and a crash neither loses nor repeats it.
 */
#pragma once

#include "engine/jobs/stored_job.h"

/* That job, or that message of it, has just ended. */
void hooks_add(StoredJob *job, uint64_t id);

/* Its attempt has ended so, and it waits for its restart. */
void hooks_add_for_crash(StoredJob *service, Pb__State state);

/* Where a hook runs that cannot enter its job's directory. Check `arena->failed`. */
ProtobufCBinaryData hooks_spare_directory(Arena *arena);
