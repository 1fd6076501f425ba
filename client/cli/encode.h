/* From any message to JSON text. It is streamed, since a tree for each event would cost more. */
#pragma once

#include <stdio.h>

#include "cli/field.h"

/* An object with all of the message's fields. A time of 0 is null. */
void encode_message(FILE *out, const ProtobufCMessage *message);

/* The same as a line of standard output, with null for each field that is absent. */
void encode_line(const ProtobufCMessage *message);

/* "key":value */
void encode_field(FILE *out, const ProtobufCMessage *message, const Field *field);

/* The inside of a JSON string. Text that is not UTF-8 comes in base64. */
void encode_characters(FILE *out, const char *text);
