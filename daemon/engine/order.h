/* Orders to the loop. One that must not fail is made in advance. */
#pragma once

#include "engine/core.h"

/* NULL if memory runs out. */
Order *order_new(OrderType type, uint64_t job);
void order_send(Engine *engine, Order *order);

/* It goes with the orders, so that none for the same plan overtakes it. */
void order_return_report(Engine *engine, PlanReport *report);
