#include "top/scrollback.h"

#include <string.h>

#include "cli/output/text.h"
#include "common/macros.h"
#include "common/utf8.h"

enum {
    TAB_STOP = 8,
    REPLACEMENT = 0xfffd,
    SGR_EXTENDED_FOREGROUND = 38,
    SGR_DEFAULT_FOREGROUND = 39,
    SGR_EXTENDED_BACKGROUND = 48,
    SGR_BRIGHTER = 60,
};

void scrollback_clear(Scrollback *log) {
    memset(log, 0, offsetof(Scrollback, lines));
    log->lines[0].length = 0;
}

const Line *scrollback_line(const Scrollback *log, uint64_t number) {
    return &log->lines[number % LIMIT_TOP_LINES];
}

uint64_t scrollback_first(const Scrollback *log) {
    return log->last < LIMIT_TOP_LINES ? 0 : log->last - LIMIT_TOP_LINES + 1;
}

uint64_t scrollback_end(const Scrollback *log) {
    return log->last + (scrollback_line(log, log->last)->length > 0);
}

static Line *current_line(Scrollback *log) {
    return &log->lines[log->row % LIMIT_TOP_LINES];
}

static void next_line(Scrollback *log) {
    log->column = 0;
    if (++log->row > log->last) {
        log->last = log->row;
        current_line(log)->length = 0;
    }
}

static void put(Scrollback *log, wchar_t character) {
    if (log->column >= SCROLLBACK_COLUMNS)
        next_line(log);
    Line *line = current_line(log);
    while (line->length <= log->column)
        line->cells[line->length++] = (Cell){.character = L' '};
    line->cells[log->column++] = (Cell){character, log->colour};
}

/* A wide character is one cell but two columns of the screen, and an accent is none. */
static void move_to_tab_stop(Scrollback *log) {
    const Line *line = current_line(log);
    unsigned width = 0;

    for (size_t i = 0; i < log->column; i++)
        width += i < line->length ? (unsigned)wcwidth(line->cells[i].character) : 1;
    log->column = MIN(log->column + TAB_STOP - width % TAB_STOP, SCROLLBACK_COLUMNS);
}

static void set_colour(Scrollback *log) {
    for (size_t i = 0; i <= log->parameter; i++) {
        unsigned code = log->parameters[i];
        if (code == SGR_EXTENDED_FOREGROUND || code == SGR_EXTENDED_BACKGROUND)
            return; /* the numbers that follow are not codes */
        if (code >= COLOUR_RED + SGR_BRIGHTER && code <= COLOUR_CYAN + SGR_BRIGHTER)
            code -= SGR_BRIGHTER;
        if (code >= COLOUR_RED && code <= COLOUR_CYAN)
            log->colour = (uint8_t)code;
        else if (code == 0 || code == SGR_DEFAULT_FOREGROUND)
            log->colour = COLOUR_PLAIN;
    }
}

static void obey(Scrollback *log, wchar_t command) {
    unsigned given = log->parameters[0], count = MAX(given, 1U);
    Line *line = current_line(log);

    if (command == L'm')
        set_colour(log);
    else if (command == L'K')
        line->length = given == 0 ? MIN(line->length, log->column) : 0;
    else if (command == L'G')
        log->column = MIN(count, SCROLLBACK_COLUMNS) - 1;
    else if (command == L'A')
        log->row -= MIN(count, log->row - scrollback_first(log));
    else if (command == L'B')
        log->row = MIN(log->row + count, log->last);
}

static void take_escaped(Scrollback *log, wchar_t character) {
    unsigned *number = &log->parameters[log->parameter];

    if (log->escape == ESCAPE_STRING) {
        if (character == L'\a')
            log->escape = ESCAPE_NONE;
    } else if (log->escape == ESCAPE_BEGUN) {
        memset(log->parameters, 0, sizeof(log->parameters));
        log->parameter = 0;
        if (character == L'[')
            log->escape = ESCAPE_PARAMETERS;
        else if (character && wcschr(L"]PX^_", character))
            log->escape = ESCAPE_STRING;
        else if (character >= L'0')
            log->escape = ESCAPE_NONE;
    } else if (character >= L'0' && character <= L'9') {
        *number = MIN(*number * 10 + (unsigned)(character - L'0'), (unsigned)UINT16_MAX);
    } else if (character == L';') {
        log->parameter = MIN(log->parameter + 1, ARRAY_SIZE(log->parameters) - 1);
    } else if (character >= L'@') {
        obey(log, character);
        log->escape = ESCAPE_NONE;
    }
}

static void take(Scrollback *log, wchar_t character) {
    if (character == L'\n') {
        log->escape = ESCAPE_NONE; /* a sequence that never ends hides no more than its line */
        next_line(log);
    } else if (character == L'\033') {
        log->escape = ESCAPE_BEGUN;
    } else if (log->escape != ESCAPE_NONE) {
        take_escaped(log, character);
    } else if (character == L'\r') {
        log->column = 0;
    } else if (character == L'\b') {
        log->column -= log->column > 0;
    } else if (character == L'\t') {
        move_to_tab_stop(log);
    } else if (!character_is_control((uint32_t)character)) {
        put(log, wcwidth(character) < 0 ? REPLACEMENT : character);
    }
}

void scrollback_write(Scrollback *log, const char *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        bool was_between = mbsinit(&log->decoder);
        wchar_t character = (unsigned char)bytes[at];
        size_t length = 1;

        if (character >= 0x80 || !was_between)
            length = mbrtowc(&character, bytes + at, size - at, &log->decoder);
        if (length == (size_t)-2)
            return;
        if (length == (size_t)-1) {
            log->decoder = (mbstate_t){0};
            character = REPLACEMENT;
            length = was_between; /* else the fault lay in bytes that came earlier */
        }
        take(log, character);
        at += length;
    }
}

void scrollback_note(Scrollback *log, const char *note) {
    log->row = log->last;
    log->column = 0;
    log->escape = ESCAPE_NONE;
    if (current_line(log)->length > 0)
        next_line(log);
    log->colour = COLOUR_DIM;
    scrollback_write(log, note, strlen(note));
    log->colour = COLOUR_PLAIN;
    next_line(log);
}
