/* A daemon that is started on demand is born in its caller's unit, and would be killed with it. */
#pragma once

#include <stdbool.h>

/* Moves to a scope of its own, where a manager allows that. Whether it has. */
bool own_unit_enter(void);
