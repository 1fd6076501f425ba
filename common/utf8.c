#include "common/utf8.h"

#include <string.h>

size_t utf8_decode(const void *bytes, size_t size, uint32_t *ret_character) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *in = bytes;

    if (in[0] < 0x80) {
        *ret_character = in[0];
        return 1;
    }
    if (in[0] < 0xc0 || in[0] >= 0xf8)
        return 0;
    size_t length = 2;
    if (in[0] >= 0xf0)
        length = 4;
    else if (in[0] >= 0xe0)
        length = 3;
    if (length > size)
        return 0;

    uint32_t character = in[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        character = character << 6 | (in[i] & 0x3fU);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[length] || character > 0x10ffff || surrogate)
        return 0;
    *ret_character = character;
    return length;
}

static size_t valid_prefix(const char *bytes, size_t size) {
    size_t at = 0, length;
    uint32_t character;
    while (at < size && (length = utf8_decode(bytes + at, size - at, &character)) > 0)
        at += length;
    return at;
}

bool utf8_valid(const void *bytes, size_t size) {
    return valid_prefix(bytes, size) == size;
}

void utf8_mend(char *text) {
    char *end = text + strlen(text);
    while ((text += valid_prefix(text, (size_t)(end - text))) < end)
        *text = '?';
}

void utf8_defuse(char *text) {
    for (size_t left = strlen(text), length; left > 0; text += length, left -= length) {
        uint32_t character = 0;
        length = utf8_decode(text, left, &character);
        if (length == 0)
            length = 1;
        if (character < ' ' || (character >= 0x7f && character < 0xa0))
            memset(text, '?', length);
    }
}
