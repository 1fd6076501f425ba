/* Workers as they come, keep their leases alive, and go. */
#pragma once

#include "engine/messages/lease.h"

/* Makes the waiter of a Work that worker. */
int worker_attach(Waiter *waiter, Worker **ret, Fault *fault);

/* What it holds goes back, or fails if it was `lost`. It is freed. */
void worker_depart(Worker *worker, bool lost);

/* After a restart, gives a RUNNING message back to the worker that it names. */
void worker_recover(Message *message);
