#pragma once

#include "proto/frame.h"

/* The table of `phasectl queue`. */
void queues_print(Pb__QueueStatus **queues, size_t count);
