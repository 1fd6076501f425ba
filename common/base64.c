#include "common/base64.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/macros.h"

static const char alphabet[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_print(FILE *out, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= count ? alphabet[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

ssize_t base64_decode(const char *text, size_t size, uint8_t *bytes) {
    while (size > 0 && (text[size - 1] == '=' || isspace((uint8_t)text[size - 1])))
        size--;

    ssize_t count = 0;
    uint32_t pending = 0, bits = 0;
    for (size_t at = 0; at < size; at++) {
        int letter = (uint8_t)text[at];
        if (isspace(letter))
            continue;
        if (letter == '-')
            letter = '+';
        if (letter == '_')
            letter = '/';
        const char *found = memchr(alphabet, letter, sizeof(alphabet));
        if (!found)
            return -EINVAL;
        pending = pending << 6 | (uint32_t)(found - alphabet);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            bytes[count++] = (uint8_t)(pending >> bits);
        }
    }
    return bits == 6 ? -EINVAL : count;
}
