#include "common/quote.h"

#include <ctype.h>
#include <string.h>

#include "common/utf8.h"

static bool is_plain(const uint8_t *word, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!isalnum(word[i]) && !(word[i] && strchr("%+,-./:=@_", word[i])))
            return false;
    return size > 0;
}

static bool gets_escaped(const uint8_t *word, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t character;
        length = utf8_decode(word + at, size - at, &character);
        if (length == 0 || character_is_control(character))
            return true;
    }
    return false;
}

/* Inside $'...', a shell reads back the escapes with which phasectl prints control characters. */
char *quote_word(char *out, const uint8_t *word, size_t size) {
    if (is_plain(word, size))
        return stpcpy(mempcpy(out, word, size), "");

    bool escaped = gets_escaped(word, size);
    out = stpcpy(out, escaped ? "$'" : "'");
    for (size_t i = 0; i < size; i++) {
        if (word[i] == '\'')
            out = stpcpy(out, escaped ? "\\'" : "'\\''");
        else if (word[i] == '\\' && escaped)
            out = stpcpy(out, "\\\\");
        else
            *out++ = (char)word[i];
    }
    return stpcpy(out, "'");
}
