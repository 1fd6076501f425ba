/* A command's words, with its input put in. The results are in the arena: check `arena->failed`. */
#pragma once

#include "engine/jobs/stored_job.h"

ProtobufCBinaryData *arguments_of(const StoredJob *job, Arena *arena, size_t *ret_count);
ProtobufCBinaryData output_of(const StoredJob *job, Arena *arena);
