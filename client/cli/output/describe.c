#include "cli/output/describe.h"

#include <inttypes.h>

#include "cli/output/text.h"
#include "common/duration.h"

static void describe_excerpt(ProtobufCBinaryData text, size_t columns) {
    putchar('"');
    text_print(stdout, text.data, text.len, columns);
    putchar('"');
    if (text_width(text.data, text.len, columns + 1) > columns)
        printf(" (%zu bytes)", text.len);
}

static void describe_value(const Field *field, const void *value, size_t columns) {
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
    case FORM_REAL:
        printf("%g", value_real(value));
        break;
    case FORM_DURATION:
        fputs(duration_format(value_integer(field, value)).text, stdout);
        break;
    case FORM_TIME:
        fputs(time_local(value_integer(field, value)).text, stdout);
        break;
    case FORM_ENUM:
        fputs(enum_name(field->descriptor, *(const int *)value).text, stdout);
        break;
    case FORM_STRING:
    case FORM_BYTES: {
        ProtobufCBinaryData text = value_bytes(field, value);
        if (columns != TEXT_WHOLE && field->type == PROTOBUF_C_TYPE_BYTES)
            describe_excerpt(text, columns);
        else
            text_print(stdout, text.data, text.len, TEXT_WHOLE);
        break;
    }
    case FORM_MESSAGE: {
        const ProtobufCMessage *message = value_message(value);
        FIELD_EACH(inner, message->descriptor) {
            if (field_present(message, inner, true))
                describe_detail(message, inner, columns);
        }
        break;
    }
    }
}

void describe_values(const ProtobufCMessage *message, const Field *field, size_t columns) {
    for (size_t i = 0; i < field_count(message, field); i++) {
        if (i > 0)
            putchar(',');
        describe_value(field, field_value(message, field, i), columns);
    }
}

void describe_detail(const ProtobufCMessage *message, const Field *field, size_t columns) {
    if (field_form(field) != FORM_MESSAGE)
        printf(" %.*s=", FIELD_KEY(field));
    describe_values(message, field, columns);
}

static void describe_on_lines(const ProtobufCMessage *message, const Field *field, size_t width) {
    for (size_t i = 0; i < field_count(message, field); i++) {
        printf("%-*.*s ", (int)width, FIELD_KEY(field));
        describe_value(field, field_value(message, field, i), TEXT_WHOLE);
        putchar('\n');
    }
}

void describe_message(const ProtobufCMessage *message, bool even_zero) {
    size_t width = 0;
    FIELD_EACH(field, message->descriptor) {
        width = MAX(width, field_key_length(field));
    }

    FIELD_EACH(field, message->descriptor) {
        if (!field_present(message, field, even_zero || field_form(field) == FORM_ENUM))
            continue;
        if (field_form(field) == FORM_MESSAGE && field_is_repeated(field)) {
            describe_on_lines(message, field, width);
            continue;
        }
        printf("%-*.*s  ", (int)width, FIELD_KEY(field));
        describe_values(message, field, TEXT_WHOLE);
        putchar('\n');
    }
}
