/* What the jobs of all clients share. main.c owns it. */
#pragma once

#include "loop/pool.h"
#include "loop/signals.h"

typedef struct Runtime {
    Loop loop;
    Signals signals;
    Pool pool;
    uint64_t jobs; /* that have not ended */
} Runtime;
