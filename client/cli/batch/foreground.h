/* A batch in the foreground: each command's output comes whole, once it has ended. */
#pragma once

#include <phase.h>

/* For the batch's job, with no context. */
phase_callback foreground_take;

/* Follows that job to its end, and returns the exit status. */
int foreground_follow(phase_id job, bool keeps_order);
