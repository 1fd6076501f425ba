/* From any message to JSON text. It is streamed, since a tree for each event would cost more. */
#pragma once

#include <stdio.h>

#include "cli/field.h"

/* An object with all of the message's fields. */
void encode_message(FILE *out, const ProtobufCMessage *message);

/* "key":value */
void encode_field(FILE *out, const ProtobufCMessage *message, const Field *field);
