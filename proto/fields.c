#include "proto/fields.h"

#include <errno.h>

static bool is_default(const ProtobufCFieldDescriptor *field, const void *value) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return !*(const void *const *)value;
    case PROTOBUF_C_TYPE_STRING:
        return !*(const char *const *)value || !**(const char *const *)value;
    case PROTOBUF_C_TYPE_BYTES:
        return ((const ProtobufCBinaryData *)value)->len == 0;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return *(const uint64_t *)value == 0;
    default:
        return *(const uint32_t *)value == 0;
    }
}

static inline bool is_other_choice(const ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field) {
    return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
           *(const uint32_t *)((const char *)message + field->quantifier_offset) != field->id;
}

size_t field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                    const void **ret) {
    const char *members = (const char *)message;

    *ret = members + field->offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        *ret = *(const void *const *)*ret;
        return *(const size_t *)(members + field->quantifier_offset);
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return is_other_choice(message, field) ? 0 : 1;
    return is_default(field, *ret) ? 0 : 1;
}

int fields_check_outermost(const ProtobufCMessage *message, Fault *fault) {
    if (message->n_unknown_fields == 0)
        return 0;
    return fault_set(fault, EOPNOTSUPP, "field %u of %s is unknown; " RESTART_THE_DAEMON,
                     message->unknown_fields[0].tag, message->descriptor->short_name);
}

/* No message contains itself, so the schema bounds the depth. */
// NOLINTBEGIN(misc-no-recursion)
static int check_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                       Fault *fault) {
    const void *values;
    size_t count = field_values(message, field, &values);
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            r = fields_check_known(((const ProtobufCMessage *const *)values)[i], fault);
        else if (!protobuf_c_enum_descriptor_get_value(field->descriptor, ((const int *)values)[i]))
            r = fault_set(fault, EOPNOTSUPP,
                          "the value %d of %s.%s is unknown; " RESTART_THE_DAEMON,
                          ((const int *)values)[i], message->descriptor->short_name, field->name);
    }
    return r;
}

int fields_check_known(const ProtobufCMessage *message, Fault *fault) {
    const ProtobufCMessageDescriptor *type = message->descriptor;
    int r = fields_check_outermost(message, fault);

    /* Only messages and enums have a descriptor. */
    for (unsigned i = 0; i < type->n_fields && r == 0; i++)
        if (type->fields[i].descriptor && !is_other_choice(message, &type->fields[i]))
            r = check_field(message, &type->fields[i], fault);
    return r;
}
// NOLINTEND(misc-no-recursion)
