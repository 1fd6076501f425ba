/* From a Put to bundles. */
#pragma once

#include "engine/core.h"

/* If they are `refusable`, a commit that fails takes them back. */
int messages_put(Engine *engine, const Pb__Put *put, bool refusable, uint64_t *ret_first_id,
                 Fault *fault);
