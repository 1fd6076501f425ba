/* glibc decodes UTF-8 only in a UTF-8 locale, which neither a library nor cron can count on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that `bytes` starts with, or 0 if they are not UTF-8 there. */
size_t utf8_decode(const void *bytes, size_t size, uint32_t *ret_character);
bool utf8_valid(const void *bytes, size_t size);

/* Puts '?' in place of each byte that is not UTF-8, as a protobuf `string` demands. */
void utf8_mend(char *text);

/* The same, and for control characters too, so that the text is one harmless line. */
void utf8_defuse(char *text);

/* C0, DEL, C1, and the marks that reverse the direction of what follows. */
static inline bool character_is_control(uint32_t character) {
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}
