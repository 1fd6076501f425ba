/*
 * The engine without its thread.
 *
 * A pass applies all the requests that are waiting, moves jobs and queues on, commits once, and
 * leaves the answers in `answers`. So all that arrives during one sync shares the next.
 */
#pragma once

#include "engine/core.h"

/* Loads the live jobs. `pass` is deferred on the engine's loop whenever a pass is needed. */
int engine_open(Engine *engine, EngineOptions options, void (*pass)(Task *task), Fault *fault);

/* Call it whether or not that succeeded. It commits nothing. */
void engine_close(Engine *engine);

/* Moves to `ret` the orders, and then the answers, that can go to the loop. */
void engine_pass(Engine *engine, List *ret);
