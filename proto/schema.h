/*
 * The fields of any message, as users see them. This is where the conventions atop phase.proto are
 * applied, so that plans, --json and tables follow the protocol without naming its fields.
 */
#pragma once

#include <stdbool.h>

#include "proto/frame.h"

typedef ProtobufCFieldDescriptor Field;

typedef enum FieldForm {
    FORM_BOOL,
    FORM_INTEGER,
    FORM_DURATION,
    FORM_TIME,
    FORM_ENUM,
    FORM_REAL,
    FORM_STRING,
    FORM_BYTES,
    FORM_MESSAGE,
} FieldForm;

enum {
    FIELD_WIRE_ONLY = 100 /* from this number on */
};

/* Leaves out those that exist only on the wire. A descriptor lists them by number, or has NULL. */
#define FIELD_EACH(field, type)                                                                   \
    for (const Field *(field) = (type)->fields;                                                   \
         (field) && (field) < (type)->fields + (type)->n_fields && (field)->id < FIELD_WIRE_ONLY; \
         (field)++)

/* The arguments of a "%.*s" for the field's key in JSON. */
#define FIELD_KEY(field) (int)field_key_length(field), (field)->name
#define BASE64_SUFFIX "_base64"

/* By its name in the schema, or NULL. */
const Field *field_named(const ProtobufCMessage *message, const char *name);

/* Both copy one value, but not what it points to. A list must have been made by these calls. */
void field_set(ProtobufCMessage *message, const Field *field, const void *value);
int field_append(ProtobufCMessage *message, const Field *field, const void *value, Arena *arena);

FieldForm field_form(const Field *field);
size_t field_key_length(const Field *field);
bool field_is_repeated(const Field *field);
bool field_is_signed(const Field *field);

/* The bytes that one value takes in the message's struct. */
size_t field_value_size(const Field *field);

/* The member of the field's oneof that is set, or NULL. */
const Field *field_chosen(const ProtobufCMessage *message, const Field *field);

/* Whether the field has a value to show. A oneof's chosen member has, even if it is zero. */
bool field_present(const ProtobufCMessage *message, const Field *field, bool even_zero);

/* A field that is not repeated has one value. */
size_t field_count(const ProtobufCMessage *message, const Field *field);
const void *field_value(const ProtobufCMessage *message, const Field *field, size_t index);

/* A value of a given form. A signed integer comes in two's complement. */
uint64_t value_integer(const Field *field, const void *value);
double value_real(const void *value);
ProtobufCBinaryData value_bytes(const Field *field, const void *value);
const ProtobufCMessage *value_message(const void *value);

typedef struct TimeText {
    char text[48];
} TimeText;

/* Nanoseconds since 1970 in RFC 3339: exact and in UTC, or to the second and in the local zone. */
TimeText time_exact(uint64_t at);
TimeText time_local(uint64_t at);

typedef struct EnumName {
    char text[32];
} EnumName;

/* "poll" for PHASE_POLL, and the number itself for a value that only a newer daemon knows. */
EnumName enum_name(const ProtobufCEnumDescriptor *type, int value);
