/* A timer structure, as structure.c drives it. Each call covers all the timers. */
#pragma once

#include "tests/bench/programs/bench.h"

#define SPAN_US 10000000U /* every delay is shorter */

void timers_create(size_t count);
void timers_start(const uint32_t *delays_us, size_t count);
void timers_cancel(const uint32_t *order, size_t count);

/* Fires those that are running, as if SPAN_US had passed. */
void timers_fire(void);

/* Each callback calls this with its delay, in the structure's own resolution. */
void timer_fired(uint32_t delay);
