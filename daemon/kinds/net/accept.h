/* Connections that a listener has reported, and that its client may make jobs of. */
#pragma once

#include "job/job.h"

/* Takes over `fd`, and closes it unless the answer to this phase accepts it. */
void accept_offer(Job *listener, uint64_t connection, int fd);
