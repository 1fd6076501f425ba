/* Taking a Reply from a stream, without a copy of what a large `read` has brought. */
#pragma once

#include "proto/frame.h"

/*
 * Like frame_take(). An event's large `data` stays where it is, and `holder` takes over that memory
 * from the input. The reply lasts as long as both the arena and the holder, which must be empty.
 */
int reply_take(Buffer *in, Arena *arena, Buffer *holder, Pb__Reply **ret);
