#pragma once

#include "engine/core.h"

/* Gives a queue the settings that the change has, and makes it if need be. */
int queue_change(Engine *engine, const Pb__QueueChange *change, Fault *fault);

static inline bool change_assigns(const Pb__QueueChange *change) {
    return change->has_assign_case && *change->assign;
}
