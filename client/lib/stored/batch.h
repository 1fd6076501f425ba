#pragma once

#include "proto/frame.h"

/* Once its options are known. With no queue, a trigger would start all its commands at once. */
static inline void batch_choose_queue(Pb__Exec *exec) {
    if (exec->each && !exec->at_once && !*exec->queue)
        exec->queue = "default";
}
