/* Builds a plan that can be stored, from a frame for each step. */
#pragma once

#include "job/kind.h"

/*
 * The caller drops the plan. For `accepted`, see Plan. A bad step gives -EINVAL. `*ret_step` is the
 * step that failed, counted from 1, or else 0.
 */
int plan_unpack(Scope *scope, ProtobufCBinaryData frames, Caller *caller, bool accepted, Plan **ret,
                uint32_t *ret_step, Fault *fault);

/* The same for a plan from the store, with its packed Caller. */
int plan_unpack_stored(Scope *scope, ProtobufCBinaryData frames, ProtobufCBinaryData caller,
                       Plan **ret);
