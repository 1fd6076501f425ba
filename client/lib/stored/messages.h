#pragma once

#include "lib/loop/handle.h"

/* Before a submission: joins the puts, and the settlements, that can share a description. */
void messages_join(phase_t *phase);

/* Before the connection closes, so that messages whose callback never ran use no attempt. */
void workers_leave(phase_t *phase);
