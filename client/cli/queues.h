#pragma once

#include "proto/frame.h"

/* The table of `phasectl queue`, which is in command_queue.c. */
void queues_print(Pb__QueueStatus **queues, size_t count);
