#include "proto/schema.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/macros.h"

#define DURATION_SUFFIX "_ns"
#define TIME_SUFFIX "_at"

static bool has_suffix(const Field *field, const char *suffix) {
    const char *last = strrchr(field->name, '_');
    return last && strcmp(last, suffix) == 0;
}

size_t field_key_length(const Field *field) {
    return strlen(field->name) - (has_suffix(field, DURATION_SUFFIX) ? strlen(DURATION_SUFFIX) : 0);
}

FieldForm field_form(const Field *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_BOOL:
        return FORM_BOOL;
    case PROTOBUF_C_TYPE_ENUM:
        return FORM_ENUM;
    case PROTOBUF_C_TYPE_STRING:
        return FORM_STRING;
    case PROTOBUF_C_TYPE_BYTES:
        return FORM_BYTES;
    case PROTOBUF_C_TYPE_MESSAGE:
        return FORM_MESSAGE;
    case PROTOBUF_C_TYPE_DOUBLE:
        return FORM_REAL;
    default:
        assert(field->type != PROTOBUF_C_TYPE_FLOAT);
        if (has_suffix(field, DURATION_SUFFIX))
            return FORM_DURATION;
        return has_suffix(field, TIME_SUFFIX) ? FORM_TIME : FORM_INTEGER;
    }
}

const Field *field_named(const ProtobufCMessage *message, const char *name) {
    return protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
}

void field_set(ProtobufCMessage *message, const Field *field, const void *value) {
    memcpy((char *)message + field->offset, value, field_value_size(field));
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        memcpy((char *)message + field->quantifier_offset, &field->id, sizeof(field->id));
}

int field_append(ProtobufCMessage *message, const Field *field, const void *value, Arena *arena) {
    char **values = (char **)((char *)message + field->offset);
    size_t *count = (size_t *)((char *)message + field->quantifier_offset);
    size_t size = field_value_size(field);

    /* The list doubles each time its length reaches a power of two. */
    if (powerof2(*count)) {
        char *larger = arena_alloc(arena, (2 * *count + 1) * size);
        if (!larger)
            return -ENOMEM;
        if (*count > 0)
            memcpy(larger, *values, *count * size);
        *values = larger;
    }
    memcpy(*values + (*count)++ * size, value, size);
    return 0;
}

bool field_is_repeated(const Field *field) {
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

bool field_is_signed(const Field *field) {
    return field->type <= PROTOBUF_C_TYPE_SFIXED64; /* the signed types are listed first */
}

size_t field_value_size(const Field *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        return sizeof(uint64_t);
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(double);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    default:
        return sizeof(uint32_t);
    }
}

static const void *member_at(const ProtobufCMessage *message, size_t offset) {
    return (const char *)message + offset;
}

const Field *field_chosen(const ProtobufCMessage *message, const Field *field) {
    const uint32_t *number = member_at(message, field->quantifier_offset);
    return protobuf_c_message_descriptor_get_field(message->descriptor, *number);
}

bool field_present(const ProtobufCMessage *message, const Field *field, bool even_zero) {
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return field_chosen(message, field) == field;
    if (field_is_repeated(field))
        return even_zero || field_count(message, field) > 0;

    const void *value = field_value(message, field, 0);
    switch (field_form(field)) {
    case FORM_MESSAGE:
        return value_message(value) != NULL;
    case FORM_STRING:
    case FORM_BYTES:
        return even_zero || value_bytes(field, value).len > 0;
    case FORM_REAL:
        return even_zero || value_real(value) != 0;
    default:
        return even_zero || value_integer(field, value) != 0;
    }
}

size_t field_count(const ProtobufCMessage *message, const Field *field) {
    return field_is_repeated(field) ? *(const size_t *)member_at(message, field->quantifier_offset)
                                    : 1;
}

const void *field_value(const ProtobufCMessage *message, const Field *field, size_t index) {
    const void *member = member_at(message, field->offset);
    return field_is_repeated(field) ? *(char *const *)member + index * field_value_size(field)
                                    : member;
}

uint64_t value_integer(const Field *field, const void *value) {
    if (field_value_size(field) == sizeof(uint64_t))
        return *(const uint64_t *)value;
    return field_is_signed(field) ? (uint64_t)(*(const int32_t *)value) : *(const uint32_t *)value;
}

double value_real(const void *value) {
    return *(const double *)value;
}

ProtobufCBinaryData value_bytes(const Field *field, const void *value) {
    return field->type == PROTOBUF_C_TYPE_STRING ? bytes_of_string(*(char *const *)value)
                                                 : *(const ProtobufCBinaryData *)value;
}

const ProtobufCMessage *value_message(const void *value) {
    return *(ProtobufCMessage *const *)value;
}

TimeText time_exact(uint64_t at) {
    TimeText time;
    struct tm parts;
    gmtime_r(&(time_t){(time_t)(at / NS_PER_S)}, &parts);
    size_t length = strftime(time.text, sizeof(time.text), "%FT%T", &parts);
    snprintf(time.text + length, sizeof(time.text) - length, ".%09" PRIu64 "Z", at % NS_PER_S);
    return time;
}

TimeText time_local(uint64_t at) {
    TimeText time;
    struct tm parts;
    localtime_r(&(time_t){(time_t)(at / NS_PER_S)}, &parts);
    size_t length = strftime(time.text, sizeof(time.text), "%FT%T", &parts);
    long minutes = labs(parts.tm_gmtoff) / 60;
    snprintf(time.text + length, sizeof(time.text) - length, "%c%02ld:%02ld",
             parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return time;
}

EnumName enum_name(const ProtobufCEnumDescriptor *type, int value) {
    EnumName name = {0};
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(type, value);
    if (!known) {
        snprintf(name.text, sizeof(name.text), "%d", value);
        return name;
    }

    /* The value's name starts with each word of its type's: JobState has JOB_STATE_OK. */
    const char *rest = known->name;
    for (const char *letter = type->short_name; *letter; letter++)
        if (isupper((uint8_t)*letter) && strchr(rest, '_'))
            rest = strchr(rest, '_') + 1;
    for (size_t i = 0; rest[i] && i < sizeof(name.text) - 1; i++)
        name.text[i] = (char)(rest[i] == '_' ? '-' : tolower((uint8_t)rest[i]));
    return name;
}
