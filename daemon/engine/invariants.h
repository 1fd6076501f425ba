/* What must hold between any two changes. Checking it takes time in proportion to all live jobs. */
#pragma once

#include "engine/core.h"

void invariants_check(Engine *engine);
