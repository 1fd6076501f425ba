/* The engine's orders: stored triggers and plans run on the loop, each in a scope of its own. */
#pragma once

#include "engine/engine.h"

/* For EngineOptions.on_order, with the Runtime as its context. */
int orders_carry_out(Order *order, void *runtime);
