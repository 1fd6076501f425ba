/* A message's fields, read through its descriptor. */
#pragma once

#include <stdbool.h>

#include "common/fault.h"
#include "phase.pb-c.h"

#define RESTART_THE_DAEMON "restart the daemon, which is older than this client: phasectl shutdown"

/*
 * -EOPNOTSUPP if the message, at any depth, has a field or an enum value that the schema lacks.
 * protobuf-c lets both through, so a newer peer's request would run without a part of its meaning.
 */
int fields_check_known(const ProtobufCMessage *message, Fault *fault);

/* The same for the message's own fields, and not for the messages that it holds. */
int fields_check_outermost(const ProtobufCMessage *message, Fault *fault);

/* How many values a field has on the wire, with the first in `ret`. */
size_t field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                    const void **ret);
