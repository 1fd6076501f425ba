/* Between JavaScript's values and C's. */
#include <stdlib.h>

#include "addon.h"

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        napi_fatal_error("phased", NAPI_AUTO_LENGTH, "out of memory", NAPI_AUTO_LENGTH);
    return memory;
}

char *to_text(napi_env env, napi_value value, size_t *ret_size) {
    size_t size = 0;

    if (napi_get_value_string_utf8(env, value, NULL, 0, &size) != napi_ok)
        return NULL;
    char *text = allocate(size + 1, 1);
    napi_get_value_string_utf8(env, value, text, size + 1, ret_size);
    return text;
}

char **to_texts(napi_env env, napi_value array) {
    uint32_t count;

    if (napi_get_array_length(env, array, &count) != napi_ok)
        return NULL;
    char **texts = allocate((size_t)count + 1, sizeof(*texts));
    for (uint32_t i = 0; i < count; i++) {
        napi_value element = NULL;
        napi_get_element(env, array, i, &element);
        texts[i] = to_text(env, element, NULL);
    }
    return texts;
}

void texts_free(char **texts) {
    for (size_t i = 0; texts && texts[i]; i++)
        free(texts[i]);
    free(texts);
}

int64_t to_integer(napi_env env, napi_value value) {
    int64_t number = 0;
    napi_get_value_int64(env, value, &number);
    return number;
}

bool to_bool(napi_env env, napi_value value) {
    bool truth = false;
    napi_get_value_bool(env, value, &truth);
    return truth;
}

uint64_t to_bigint(napi_env env, napi_value value) {
    uint64_t number = 0;
    bool lossless;
    napi_get_value_bigint_uint64(env, value, &number, &lossless);
    return number;
}

napi_value from_integer(napi_env env, int64_t number) {
    napi_value value = NULL;
    napi_create_int64(env, number, &value);
    return value;
}

napi_value from_bigint(napi_env env, uint64_t number) {
    napi_value value = NULL;
    napi_create_bigint_uint64(env, number, &value);
    return value;
}

napi_value from_text(napi_env env, const char *text) {
    napi_value value = NULL;

    if (text)
        napi_create_string_utf8(env, text, NAPI_AUTO_LENGTH, &value);
    else
        napi_get_undefined(env, &value);
    return value;
}

napi_value from_bytes(napi_env env, const char *data, size_t size) {
    napi_value value = NULL;
    unsigned char bits = 0;

    for (size_t i = 0; i < size; i++)
        bits |= (unsigned char)data[i];
    if (bits < 0x80)
        napi_create_string_latin1(env, size > 0 ? data : "", size, &value);
    else
        napi_create_buffer_copy(env, size, data, NULL, &value);
    return value;
}
