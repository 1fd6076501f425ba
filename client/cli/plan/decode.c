#include "cli/plan/decode.h"

#include <inttypes.h>

#include "cli/die.h"
#include "common/base64.h"
#include "common/duration.h"
#include "proto/limits.h"

void choices_add(Choices *choices, int length, const char *name) {
    size_t used = strlen(choices->text);
    snprintf(choices->text + used, sizeof(choices->text) - used, "%s%.*s", used ? ", " : "", length,
             name);
}

/* A string that C can hold. */
static int decode_string(Document *document, const Place *place, json_t *json, const char **ret) {
    if (!json_is_string(json))
        return document_expected(document, place, "a string", json);
    if (strlen(json_string_value(json)) != json_string_length(json))
        return document_refuse(document, place, "cannot contain \\u0000");
    *ret = json_string_value(json);
    return 0;
}

/* A number, for a string that may hold either a name or a number. */
static int decode_numeral(Document *document, json_t *json, const char **ret) {
    char text[32];
    int length = snprintf(text, sizeof(text), "%.16g", json_number_value(json));
    *ret = must(arena_copy(&document->arena, text, (size_t)length + 1));
    return 0;
}

static int decode_bytes(Document *document, const Place *place, json_t *json, bool base64,
                        ProtobufCBinaryData *ret) {
    if (!json_is_string(json))
        return document_expected(document, place, "a string", json);
    ProtobufCBinaryData bytes = bytes_of(json_string_value(json), json_string_length(json));
    if (base64) {
        uint8_t *decoded = document_alloc(document, bytes.len);
        ssize_t size = base64_decode(json_string_value(json), bytes.len, decoded);
        if (size < 0)
            return document_refuse(document, place, "is not base64");
        bytes = bytes_of(decoded, (size_t)size);
    }
    if (bytes.len > LIMIT_DATA)
        return document_refuse(document, place, "is larger than the limit of %zu MiB",
                               LIMIT_DATA / MIB);
    *ret = bytes;
    return 0;
}

static int decode_duration(Document *document, const Place *place, json_t *json, uint64_t *ret) {
    char seconds[64];
    const char *text = seconds;
    if (json_is_integer(json))
        snprintf(seconds, sizeof(seconds), "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else if (json_is_real(json))
        snprintf(seconds, sizeof(seconds), "%.9f", json_real_value(json));
    else if (!json_is_string(json))
        return document_expected(document, place, "a duration, such as \"10ms\"", json);
    else if (decode_string(document, place, json, &text) < 0)
        return -EINVAL;

    Fault fault;
    if (duration_parse(text, ret, &fault) < 0)
        return document_refuse(document, place, "%s", fault.message);
    return 0;
}

/* Programs that have only floats write 3 as 3.0, and 1000000 as 1e6. */
static bool whole_number(json_t *json, int64_t *ret) {
    double real = json_real_value(json);
    if (real < -0x1p53 || real > 0x1p53 || real != (double)(int64_t)real)
        return false;
    *ret = json_is_integer(json) ? json_integer_value(json) : (int64_t)real;
    return true;
}

static int decode_integer(Document *document, const Place *place, json_t *json, const Field *field,
                          void *value) {
    if (!json_is_number(json))
        return document_expected(document, place, "a whole number", json);

    bool wide = field_value_size(field) == sizeof(int64_t);
    int64_t most = field_is_signed(field) ? INT32_MAX : (int64_t)UINT32_MAX;
    if (wide)
        most = INT64_MAX;
    int64_t least = field_is_signed(field) ? -most - 1 : 0, number;
    if (!whole_number(json, &number) || number < least || number > most)
        return document_refuse(document, place,
                               "expected a whole number from %" PRId64 " to %" PRId64 ", not %.16g",
                               least, most, json_number_value(json));
    if (wide)
        *(int64_t *)value = number;
    else
        *(uint32_t *)value = (uint32_t)number;
    return 0;
}

int decode_enum(Document *document, const Place *place, json_t *json,
                const ProtobufCEnumDescriptor *type, int *ret) {
    const char *text = "";
    if (decode_string(document, place, json, &text) < 0)
        return -EINVAL;

    Choices choices = {0};
    for (unsigned i = 0; i < type->n_values; i++) {
        EnumName name = enum_name(type, type->values[i].value);
        if (strcasecmp(name.text, text) == 0) {
            *ret = type->values[i].value;
            return 0;
        }
        choices_add(&choices, sizeof(name.text), name.text);
    }
    return document_refuse(document, place, "\"%.60s\" is not one of: %s", text, choices.text);
}

static int decode_value(Document *document, const Place *place, json_t *json, const Field *field,
                        bool base64, void *value) {
    switch (field_form(field)) {
    case FORM_BOOL:
        if (!json_is_boolean(json))
            return document_expected(document, place, "true or false", json);
        *(protobuf_c_boolean *)value = json_is_true(json);
        return 0;
    case FORM_INTEGER:
    case FORM_TIME:
        return decode_integer(document, place, json, field, value);
    case FORM_REAL:
        if (!json_is_number(json))
            return document_expected(document, place, "a number", json);
        *(double *)value = json_number_value(json);
        return 0;
    case FORM_DURATION:
        return decode_duration(document, place, json, value);
    case FORM_ENUM:
        return decode_enum(document, place, json, field->descriptor, value);
    case FORM_STRING:
        if (json_is_number(json) && strcmp(field->name, "signal") == 0)
            return decode_numeral(document, json, value);
        return decode_string(document, place, json, value);
    case FORM_BYTES:
        return decode_bytes(document, place, json, base64, value);
    case FORM_MESSAGE:
        break;
    }
    const ProtobufCMessageDescriptor *type = field->descriptor;
    ProtobufCMessage *message = document_alloc(document, type->sizeof_message);
    protobuf_c_message_init(type, message);
    *(ProtobufCMessage **)value = message;
    return decode_message(document, place, json, message, (const char *[]){NULL});
}

static int decode_field(Document *document, const Place *place, json_t *json,
                        ProtobufCMessage *message, const Field *field, bool base64) {
    void *member = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;

    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        const Field *rival = field_chosen(message, field);
        if (rival)
            return document_refuse(document, place->outer,
                                   "has both \"%.*s\" and \"%s\", but can have only one of them",
                                   FIELD_KEY(rival), place->key);
        *(uint32_t *)quantifier = field->id;
    }
    if (!field_is_repeated(field))
        return decode_value(document, place, json, field, base64, member);

    if (!json_is_array(json))
        return document_expected(document, place, "an array", json);
    size_t count = json_array_size(json), size = field_value_size(field);
    char *values = document_alloc(document, count * size);
    for (size_t i = 0; i < count; i++) {
        Place element = {.outer = place, .index = i};
        if (decode_value(document, &element, json_array_get(json, i), field, base64,
                         values + i * size) < 0)
            return -EINVAL;
    }
    *(void **)member = values;
    *(size_t *)quantifier = count;
    return 0;
}

static const Field *find_field(const ProtobufCMessageDescriptor *type, const char *key,
                               bool *ret_base64) {
    FIELD_EACH(field, type) {
        if (*key != *field->name)
            continue;
        size_t length = field_key_length(field);
        if (strncmp(key, field->name, length) != 0)
            continue;
        *ret_base64 =
            field->type == PROTOBUF_C_TYPE_BYTES && strcmp(key + length, BASE64_SUFFIX) == 0;
        if (*ret_base64 || !key[length])
            return field;
    }
    return NULL;
}

static bool is_among(const char *key, const char *const keys[]) {
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys != NULL;
}

static int refuse_key(Document *document, const Place *place, const char *key,
                      const ProtobufCMessageDescriptor *type, const char *const other_keys[]) {
    Choices choices = {0};
    FIELD_EACH(field, type) {
        choices_add(&choices, FIELD_KEY(field));
    }
    for (; *other_keys; other_keys++)
        choices_add(&choices, (int)strlen(*other_keys), *other_keys);
    return document_refuse(document, place, "unknown key \"%.60s\"; %s%s", key,
                           *choices.text ? "the keys here are: " : "this takes none", choices.text);
}

int decode_message(Document *document, const Place *place, json_t *object,
                   ProtobufCMessage *message, const char *const other_keys[]) {
    if (!json_is_object(object))
        return document_expected(document, place, "an object", object);

    const char *key;
    json_t *json;
    json_object_foreach(object, key, json) {
        if (is_among(key, other_keys))
            continue;
        bool base64;
        const Field *field = find_field(message->descriptor, key, &base64);
        if (!field)
            return refuse_key(document, place, key, message->descriptor, other_keys);
        if (base64 && json_object_get(object, field->name))
            return document_refuse(document, place,
                                   "has both \"%s\" and \"%s\", but can have only one of them",
                                   field->name, key);
        Place member = {.outer = place, .key = key};
        if (decode_field(document, &member, json, message, field, base64) < 0)
            return -EINVAL;
    }
    return 0;
}
