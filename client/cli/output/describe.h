/* From any message to text for a person, on standard output. */
#pragma once

#include "proto/schema.h"

/* A line for each field: its key, and its value in full. */
void describe_message(const ProtobufCMessage *message, bool even_zero);

/* " key=value", with bytes cut short to `columns`. A nested message gives its own fields. */
void describe_detail(const ProtobufCMessage *message, const Field *field, size_t columns);

/* A field's values alone, with commas between them. */
void describe_values(const ProtobufCMessage *message, const Field *field, size_t columns);
