#include "cli/output/text.h"

#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "common/macros.h"
#include "common/utf8.h"
#include "proto/json.h"

#define USUAL_COLUMNS 80U /* of a terminal that does not say */

/* How one character, or one stray byte, is shown. */
typedef struct Glyph {
    char shown[sizeof("\\u0000")];
    size_t width;
    size_t consumed;
} Glyph;

static size_t character_width(uint32_t character) {
    static bool locale_loaded; /* late, because most runs print only ASCII */
    if (character < 0x80)
        return 1;
    if (!locale_loaded)
        setlocale(LC_CTYPE, "C.UTF-8");
    locale_loaded = true;
    int width = wcwidth((wchar_t)character);
    return width < 0 ? 1 : (size_t)width;
}

static Glyph glyph_read(const uint8_t *text, size_t size) {
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    uint32_t character;
    size_t length = utf8_decode(text, size, &character);
    Glyph glyph = {.consumed = MAX(length, 1)};

    if (length > 0 && !character_is_control(character)) {
        memcpy(glyph.shown, text, length);
        glyph.width = character_width(character);
        return glyph;
    }
    if (length > 1)
        snprintf(glyph.shown, sizeof(glyph.shown), "\\u%04x", (uint16_t)character);
    else if (*text < sizeof(letters) && letters[*text])
        snprintf(glyph.shown, sizeof(glyph.shown), "\\%c", letters[*text]);
    else
        snprintf(glyph.shown, sizeof(glyph.shown), "\\x%02x", *text);
    glyph.width = strlen(glyph.shown);
    return glyph;
}

size_t text_width(const void *text, size_t size, size_t most) {
    size_t width = 0;
    for (size_t at = 0; at < size && width < most;) {
        Glyph glyph = glyph_read((const uint8_t *)text + at, size - at);
        width += glyph.width;
        at += glyph.consumed;
    }
    return MIN(width, most);
}

size_t text_print(FILE *out, const void *text, size_t size, size_t columns) {
    bool cut = columns != TEXT_WHOLE && text_width(text, size, columns + 1) > columns;
    size_t width = 0;
    for (size_t at = 0; at < size;) {
        Glyph glyph = glyph_read((const uint8_t *)text + at, size - at);
        if (cut && width + glyph.width >= columns) {
            fputs("…", out);
            return width + 1;
        }
        fputs_unlocked(glyph.shown, out);
        width += glyph.width;
        at += glyph.consumed;
    }
    return width;
}

size_t text_columns(int fd) {
    struct winsize size;

    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return TEXT_WHOLE;
    return size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

bool text_can_draw(int fd) {
    const char *terminal = getenv("TERM");
    return (!terminal || strcmp(terminal, "dumb") != 0) && isatty(fd);
}

static bool colour_wanted(void) {
    const char *refusal = getenv("NO_COLOR");
    return (!refusal || !*refusal) && text_can_draw(STDOUT_FILENO);
}

void text_colour(Colour colour) {
    static int wanted = -1;
    if (wanted < 0)
        wanted = colour_wanted();
    if (wanted)
        printf("\033[0;%dm", colour);
}
