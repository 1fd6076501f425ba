#pragma once

#include "engine/core.h"

/* Gives a queue the settings that the change has, and makes it if need be. */
int queue_change(Engine *engine, const Pb__QueueChange *change, Fault *fault);
