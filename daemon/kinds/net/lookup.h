/* From a host to its endpoints. Only a name goes to the pool, and only a few do so at once. */
#pragma once

#include "job/job.h"
#include "kinds/net/address.h"

typedef struct Lookup Lookup;

/* It gets either the endpoints or a fault. */
typedef void LookupDone(Job *job, const Endpoints *endpoints, const Fault *fault);

/* `done` may run before this returns. Until it runs, `*handle` is the lookup, and then NULL. */
void lookup_start(Lookup **handle, Job *job, const Address *address, LookupDone *done);

/* `done` will not run. Takes a handle that is NULL. */
void lookup_cancel(Lookup **handle);
