/*
 * Between two short commands, a word with the daemon would leave a processor idle. So while a queue
 * is full of them, it offers its next few to the keeper, which starts each in the slot of one that
 * has succeeded. An offered command is still QUEUED.
 *
 * The order stays exact, because a queue offers only while none of its jobs is WAITING, and all
 * offers are recalled before an operation that could change a queue. That waits for the keeper's
 * answer, but for a second at most.
 */
#pragma once

#include "registry/queue.h"

/* For a queue with no room: offers more of its marked commands, if it is worth it. */
void offers_make(JobQueue *queue);

/* Asks for all offers back. Until then, the keeper may still start some. */
void offers_recall(Registry *registry);

/* Whether the answer to that may still come in time. */
bool offers_are_awaited(const Registry *registry);

/* The keeper has started that job in that slot. */
void offer_taken(Registry *registry, uint64_t id, uint32_t slot);

/* The keeper has dropped those that are left, or has gone and may have started any of them. */
void offers_returned(Registry *registry);
void offers_lost(Registry *registry);
