/*
 * Messages, and the workers that take them. This is all that the rest of the engine sees of them.
 *
 * A row for each message would cost more than all the rest. So the consecutive messages of one put
 * share a row, which is one stored job with members (stored_job.h). It is live while any of them
 * is.
 */
#pragma once

#include "engine/calls/calls.h"
#include "engine/queue.h"

extern const JobType bundle_type;

CallHandler call_put, call_work, call_settle;

void messages_renew(Engine *engine, const Pb__Renew *renew);

/* Leases what it can to the queue's workers. */
void dispatch_messages(JobQueue *queue);

/* Frees the data of messages that nobody is working on. No member may be in use. */
void messages_release_memory(Engine *engine);
