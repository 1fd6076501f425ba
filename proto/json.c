#include "proto/json.h"

#include <inttypes.h>

#include "common/base64.h"
#include "common/clock.h"
#include "common/utf8.h"

/* Escapes more than JSON demands, because the output may well go to a terminal. */
static void encode_text(FILE *out, ProtobufCBinaryData text) {
    static const char letters[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};

    for (size_t at = 0; at < text.len;) {
        uint32_t character;
        size_t length = utf8_decode(text.data + at, text.len - at, &character);
        if (character < sizeof(letters) && letters[character]) {
            putc_unlocked('\\', out);
            putc_unlocked(letters[character], out);
        } else if (character_is_control(character)) {
            fprintf(out, "\\u%04" PRIx32, character);
        } else {
            for (size_t i = 0; i < length; i++)
                putc_unlocked(text.data[at + i], out);
        }
        at += length;
    }
}

void json_write_characters(FILE *out, const char *text) {
    ProtobufCBinaryData bytes = bytes_of_string(text);

    if (utf8_valid(bytes.data, bytes.len))
        encode_text(out, bytes);
    else
        base64_print(out, bytes.data, bytes.len);
}

static void encode_billionths(FILE *out, uint64_t count) {
    fprintf(out, "%" PRIu64 ".%09" PRIu64, count / NS_PER_S, count % NS_PER_S);
}

static void encode_value(FILE *out, const Field *field, const void *value, bool base64) {
    switch (field_form(field)) {
    case FORM_BOOL:
        fputs_unlocked(value_integer(field, value) ? "true" : "false", out);
        break;
    case FORM_INTEGER:
        fprintf(out, field_is_signed(field) ? "%" PRId64 : "%" PRIu64, value_integer(field, value));
        break;
    case FORM_REAL: /* not with %f, which has a comma in the locales of some programs */
        encode_billionths(out, (uint64_t)((value_real(value) * 2 * NS_PER_S + 1) / 2));
        break;
    case FORM_DURATION:
        encode_billionths(out, value_integer(field, value));
        break;
    case FORM_TIME:
        if (value_integer(field, value))
            fprintf(out, "\"%s\"", time_exact(value_integer(field, value)).text);
        else
            fputs_unlocked("null", out);
        break;
    case FORM_ENUM:
        fprintf(out, "\"%s\"", enum_name(field->descriptor, *(const int *)value).text);
        break;
    case FORM_STRING:
    case FORM_BYTES: {
        ProtobufCBinaryData bytes = value_bytes(field, value);
        putc_unlocked('"', out);
        if (base64)
            base64_print(out, bytes.data, bytes.len);
        else
            encode_text(out, bytes);
        putc_unlocked('"', out);
        break;
    }
    case FORM_MESSAGE:
        json_write_message(out, value_message(value));
        break;
    }
}

static bool needs_base64(const ProtobufCMessage *message, const Field *field) {
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_BYTES)
        return false;
    for (size_t i = 0; i < field_count(message, field); i++) {
        ProtobufCBinaryData bytes = value_bytes(field, field_value(message, field, i));
        if (!utf8_valid(bytes.data, bytes.len))
            return true;
    }
    return false;
}

static void encode_field(FILE *out, const ProtobufCMessage *message, const Field *field) {
    bool base64 = needs_base64(message, field);
    putc_unlocked('"', out);
    fwrite_unlocked(field->name, 1, field_key_length(field), out);
    fputs_unlocked(base64 ? BASE64_SUFFIX "\":" : "\":", out);

    if (field_is_repeated(field))
        putc_unlocked('[', out);
    for (size_t i = 0; i < field_count(message, field); i++) {
        if (i > 0)
            putc_unlocked(',', out);
        encode_value(out, field, field_value(message, field, i), base64);
    }
    if (field_is_repeated(field))
        putc_unlocked(']', out);
}

static void encode_object(FILE *out, const ProtobufCMessage *message, bool with_nulls) {
    const char *separator = "";
    putc_unlocked('{', out);
    FIELD_EACH(field, message->descriptor) {
        bool present = field_present(message, field, true);
        if (!present && !with_nulls)
            continue;
        fputs_unlocked(separator, out);
        if (present)
            encode_field(out, message, field);
        else
            fprintf(out, "\"%.*s\":null", FIELD_KEY(field));
        separator = ",";
    }
    putc_unlocked('}', out);
}

void json_write_message(FILE *out, const ProtobufCMessage *message) {
    encode_object(out, message, false);
}

void json_write_complete(FILE *out, const ProtobufCMessage *message) {
    encode_object(out, message, true);
}

void json_write_event(FILE *out, const Pb__Event *event, uint64_t seq, uint64_t id) {
    fprintf(out, "{\"seq\":%" PRIu64, seq);
    FIELD_EACH(field, &pb__event__descriptor) {
        bool is_name = field->offset == offsetof(Pb__Event, name);
        if (is_name)
            fprintf(out, ",\"id\":%" PRIu64, id);
        if (field_present(&event->base, field, !is_name && !event_field_is_detail(field))) {
            putc_unlocked(',', out);
            encode_field(out, &event->base, field);
        }
    }
    putc_unlocked('}', out);
}
