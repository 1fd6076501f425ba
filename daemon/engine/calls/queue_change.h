#pragma once

#include "engine/core.h"

/* Gives a queue the settings that the change has, and makes it if need be. */
int queue_change(Engine *engine, const Pb__QueueChange *change, Fault *fault);

/* Refuses a limit under which a live job could never start. Those of `jobs_file` do not count. */
int queue_check_jobs_fit(const JobQueue *queue, uint32_t limit, ProtobufCBinaryData jobs_file,
                         Fault *fault);

static inline bool change_assigns(const Pb__QueueChange *change) {
    return change->has_assign_case && *change->assign;
}
