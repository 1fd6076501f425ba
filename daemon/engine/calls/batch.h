/* The commands of one `each`, as a whole. */
#pragma once

#include "engine/calls/add.h"

/* Tells an attached call of each command's end, and cancels them all if it goes. As a handler. */
int batch_follow(Engine *engine, Call *call, Added added, Fault *fault);

/* For any job. It halts its batch if it has failed and `halt` says so. */
void batch_take_end(StoredJob *job);
