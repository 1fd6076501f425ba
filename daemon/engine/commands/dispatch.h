/* Which of a queue's commands starts next, and when. */
#pragma once

#include "engine/queue.h"

void dispatch_commands(JobQueue *queue);
