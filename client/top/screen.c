#include "top/screen.h"

#include <curses.h>
#include <locale.h>
#include <stdarg.h>
#include <string.h>

#include "cli/die.h"

#define ESCAPE_KEY_MS 25
#define KEYPAD_ENTER "\033OM" /* tmux and screen send it, but their terminfo lacks it */
#define ANSI_BLACK 30         /* ncurses numbers the colours in the same order, from 0 */

static bool has_colour;
static SCREEN *screen;

static void screen_close(void) {
    endwin();
}

void screen_open(void) {
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

    if (!isatty(STDIN_FILENO) || !text_can_draw(STDOUT_FILENO))
        die("top needs a terminal; 'phasectl list' and 'phasectl status' print the same facts");
    setlocale(LC_CTYPE, "C.UTF-8");
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        die("the terminal type \"%s\" is unknown; check TERM", terminal ? terminal : "");
    atexit(screen_close);
    /* exit() flushes it after screen_close(), which would wipe a message off the screen. */
    setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
    cbreak();
    noecho();
    nonl();
    curs_set(0);
    keypad(stdscr, true);
    define_key(KEYPAD_ENTER, KEY_ENTER);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_KEY_MS);

    has_colour = (!refusal || !*refusal) && has_colors();
    if (!has_colour)
        return;
    start_color();
    use_default_colors();
    for (short colour = COLOR_RED; colour <= COLOR_CYAN; colour++)
        init_pair(colour, colour, -1);
}

static void take_up(const Pen *pen, Colour colour) {
    attr_t attributes = A_NORMAL;
    short pair = 0;

    if (pen->reversed)
        attributes = A_REVERSE;
    else if (colour == COLOUR_BOLD)
        attributes = A_BOLD;
    else if (colour == COLOUR_DIM)
        attributes = A_DIM;
    else if (colour != COLOUR_PLAIN && has_colour)
        pair = (short)(colour - ANSI_BLACK);
    attr_set(attributes, pair, NULL);
    move(pen->y, pen->x);
}

Pen pen_at(Area area, int line) {
    return (Pen){.y = area.y + line, .x = area.x, .end = area.x + area.width};
}

void pen_write(Pen *pen, Colour colour, const char *text) {
    char *shown = NULL;
    size_t size = 0;

    if (pen->x >= pen->end || !*text)
        return;
    take_up(pen, colour);
    FILE *out = must(open_memstream(&shown, &size));
    pen->x += (int)text_print(out, text, strlen(text), (size_t)(pen->end - pen->x));
    fclose(out);
    addstr(must(shown));
    free(shown);
}

void pen_print(Pen *pen, Colour colour, const char *format, ...) {
    char text[1024];
    va_list values;

    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    pen_write(pen, colour, text);
}

void pen_column(Pen *pen, Colour colour, int width, const char *text) {
    Pen inner = *pen;

    inner.end = MIN(pen->end, pen->x + abs(width));
    if (width > 0)
        pen_repeat(&inner, colour, " ", width - (int)text_width(text, strlen(text), (size_t)width));
    pen_write(&inner, colour, text);
    pen->x = inner.x;
    pen_repeat(pen, colour, " ", inner.end - inner.x + 1);
}

void pen_repeat(Pen *pen, Colour colour, const char *glyph, int count) {
    take_up(pen, colour);
    for (; count > 0 && pen->x < pen->end; count--, pen->x++)
        addstr(glyph);
}

void pen_fill(Pen *pen, Colour colour, const char *glyph) {
    pen_repeat(pen, colour, glyph, pen->end - pen->x);
}

void pen_cell(Pen *pen, Cell cell) {
    int width = wcwidth(cell.character);

    if (pen->x + width > pen->end)
        return;
    take_up(pen, (Colour)cell.colour);
    addnwstr(&cell.character, 1);
    pen->x += width;
}
