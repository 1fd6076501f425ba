/* Builds a plan that can be stored from a frame for each step, a time slice at a time. */
#pragma once

#include "job/kind.h"

/* All zeros is one that has not begun. */
typedef struct Unpacker {
    Plan *plan;
    Caller *caller;
    ProtobufCBinaryData frames; /* those that are left */
    uint32_t step;              /* the last that it came to, counted from 1 */
} Unpacker;

enum {
    UNPACKER_GOES_ON = 1
};

/* For `accepted`, see Plan. Call unpacker_end() in any case. */
void unpacker_begin(Unpacker *unpacker, Scope *scope, ProtobufCBinaryData frames, Caller *caller,
                    bool accepted);

/* Takes one time slice. 0 once the plan is whole, or -EINVAL for a bad step. */
int unpacker_proceed(Unpacker *unpacker, Fault *fault);
void unpacker_end(Unpacker *unpacker);
