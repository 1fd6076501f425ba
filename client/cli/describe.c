#include "cli/describe.h"

#include <inttypes.h>

#include "cli/text.h"
#include "proto/duration.h"

enum {
    EXCERPT_COLUMNS = 32
};

static void describe_excerpt(ProtobufCBinaryData text) {
    putchar('"');
    text_print(stdout, text.data, text.len, EXCERPT_COLUMNS);
    putchar('"');
    if (text_width(text.data, text.len, EXCERPT_COLUMNS + 1) > EXCERPT_COLUMNS)
        printf(" (%zu bytes)", text.len);
}

static void describe_value(const Field *field, const void *value, bool brief) {
    switch (field_form(field)) {
    case FORM_BOOL:
        fputs(value_integer(field, value) ? "yes" : "no", stdout);
        break;
    case FORM_INTEGER:
        if (strcmp(field->name, "mode") == 0)
            printf("%04" PRIo64, value_integer(field, value));
        else
            printf(field_is_signed(field) ? "%" PRId64 : "%" PRIu64, value_integer(field, value));
        break;
    case FORM_DURATION:
        fputs(duration_format(value_integer(field, value)).text, stdout);
        break;
    case FORM_ENUM:
        fputs(enum_name(field->descriptor, *(const int *)value).text, stdout);
        break;
    case FORM_STRING:
    case FORM_BYTES: {
        ProtobufCBinaryData text = value_bytes(field, value);
        if (brief && field->type == PROTOBUF_C_TYPE_BYTES)
            describe_excerpt(text);
        else
            text_print(stdout, text.data, text.len, TEXT_WHOLE);
        break;
    }
    case FORM_MESSAGE: {
        const ProtobufCMessage *message = value_message(value);
        FIELD_EACH(inner, message->descriptor) {
            if (field_present(message, inner, true))
                describe_detail(message, inner);
        }
        break;
    }
    }
}

static void describe_values(const ProtobufCMessage *message, const Field *field, bool brief) {
    for (size_t i = 0; i < field_count(message, field); i++) {
        if (i > 0)
            putchar(',');
        describe_value(field, field_value(message, field, i), brief);
    }
}

void describe_detail(const ProtobufCMessage *message, const Field *field) {
    if (field_form(field) != FORM_MESSAGE)
        printf(" %.*s=", FIELD_KEY(field));
    describe_values(message, field, true);
}

void describe_message(const ProtobufCMessage *message) {
    size_t width = 0;
    FIELD_EACH(field, message->descriptor) {
        width = MAX(width, field_key_length(field));
    }

    FIELD_EACH(field, message->descriptor) {
        if (!field_present(message, field, true))
            continue;
        printf("%-*.*s  ", (int)width, FIELD_KEY(field));
        describe_values(message, field, false);
        putchar('\n');
    }
}
