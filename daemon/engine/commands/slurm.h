/* All that the daemon knows of Slurm: how to start a command through srun, and how to stop it. */
#pragma once

#include "keeper.pb-c.h"
#include "proto/frame.h"

#define SLURM_PROGRAM "srun"

enum {
    SLURM_QUEUE_LIMIT = 100 /* of a new queue: the cluster does the scheduling */
};

/* The cause for refusing a queue's arguments for srun, or NULL. */
const char *slurm_check(ProtobufCBinaryData arguments);

/*
 * For a command whose variables are not those of its caller, who is `inherited`: Slurm's programs
 * still get the caller's PATH and cluster. Call it before slurm_wrap().
 */
int slurm_keep_in_reach(Pb__Start *start, ProtobufCBinaryData inherited, Arena *arena);

/* Turns the start of a command into that of an srun which runs it. */
int slurm_wrap(Pb__Start *start, ProtobufCBinaryData arguments, const char *state_folder,
               Arena *arena);
