/* From any message to JSON text. It is streamed, since a tree for each event would cost more. */
#pragma once

#include <stdio.h>

#include "proto/schema.h"

/* An object with all of the message's fields. A time of 0 is null. */
void json_write_message(FILE *out, const ProtobufCMessage *message);

/* The same, with null for each field that is absent. */
void json_write_complete(FILE *out, const ProtobufCMessage *message);

/* What happened to one of the event's jobs, with only the details that it has. */
void json_write_event(FILE *out, const Pb__Event *event, uint64_t seq, uint64_t id);

/* The fields up to `last` belong to every event. The rest depend on its kind. */
static inline bool event_field_is_detail(const Field *field) {
    return field->offset > offsetof(Pb__Event, last) || field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* The inside of a JSON string. Text that is not UTF-8 comes in base64. */
void json_write_characters(FILE *out, const char *text);
