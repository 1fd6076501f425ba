#include "cli/output/sweep.h"

#include <string.h>

#include "cli/die.h"
#include "cli/output/text.h"
#include "common/macros.h"

#define ELLIPSIS "…"
#define EQUAL SIZE_MAX

/* What stays beside the words that differ. */
typedef enum Detail {
    DETAIL_PROGRAM, /* and the options before them */
    DETAIL_OPTIONS,
    DETAIL_WORDS, /* nothing */
    DETAIL_TAILS, /* not even the start that those words share */
} Detail;

/* Up to a space outside single quotes. */
static size_t word_length(const char *word) {
    bool quoted = false;
    size_t length = 0;

    for (; word[length] && (quoted || word[length] != ' '); length++) {
        if (word[length] == '\'')
            quoted = !quoted;
        else if (!quoted && word[length] == '\\' && word[length + 1])
            length++;
    }
    return length;
}

static const char *next_word(const char *word) {
    word += word_length(word);
    return word + strspn(word, " ");
}

static size_t count_words(const char *command) {
    size_t count = 0;

    for (; *command; command = next_word(command))
        count++;
    return count;
}

/* It ends at a separator, so that no number or character is cut in two. */
static size_t shared_start(const char *one, const char *other) {
    size_t length = word_length(one), same = 0;

    while (same < length && one[same] == other[same])
        same++;
    if (same == length && word_length(other) == length)
        return EQUAL;
    while (same > 0 && !strchr("/=_-:, ", one[same - 1]))
        same--;
    return same;
}

Sweep sweep_find(char *const commands[], size_t count) {
    Sweep sweep = {.count = 1, .words = count_words(commands[0])};

    sweep.shared = must(calloc(sweep.words + 1, sizeof(*sweep.shared)));
    for (size_t i = 0; i < sweep.words; i++)
        sweep.shared[i] = EQUAL;
    for (; sweep.count < count; sweep.count++) {
        const char *first = commands[0], *other = commands[sweep.count];
        if (count_words(other) != sweep.words || shared_start(first, other) != EQUAL)
            break;
        for (size_t i = 0; i < sweep.words; i++) {
            sweep.shared[i] = MIN(sweep.shared[i], shared_start(first, other));
            first = next_word(first);
            other = next_word(other);
        }
    }
    return sweep;
}

void sweep_free(Sweep *sweep) {
    free(sweep->shared);
}

static bool differs(const Sweep *sweep, size_t index) {
    return index < sweep->words && sweep->shared[index] != EQUAL;
}

static bool stays(const Sweep *sweep, size_t index, const char *word, Detail detail) {
    if (differs(sweep, index))
        return true;
    if (index == 0)
        return detail == DETAIL_PROGRAM;
    return detail <= DETAIL_OPTIONS && *word == '-' && differs(sweep, index + 1);
}

static void abridge(const Sweep *sweep, const char *word, Detail detail, char *start) {
    bool in_gap = false;
    char *out = start;

    for (size_t i = 0; i < sweep->words; i++, word = next_word(word)) {
        bool kept = stays(sweep, i, word, detail);
        size_t dropped = kept && detail == DETAIL_TAILS ? sweep->shared[i] : 0;
        if (!in_gap && out > start)
            *out++ = ' ';
        if (!in_gap && (!kept || dropped > 0))
            out = stpcpy(out, ELLIPSIS);
        if (in_gap && kept && dropped == 0)
            *out++ = ' ';
        if (kept)
            out = mempcpy(out, word + dropped, word_length(word) - dropped);
        in_gap = !kept;
    }
    *out = '\0';
}

static bool fits(const char *text, size_t columns) {
    return text_width(text, strlen(text), columns + 1) <= columns;
}

char *sweep_shorten(const Sweep *sweep, const char *command, size_t columns) {
    char *text = must(malloc(strlen(command) + sweep->words * sizeof(ELLIPSIS) + 1));
    bool any_differs = false;

    memcpy(text, command, strlen(command) + 1);
    for (size_t i = 0; i < sweep->words; i++)
        any_differs |= differs(sweep, i);
    for (Detail detail = DETAIL_PROGRAM; detail <= DETAIL_TAILS; detail++)
        if (any_differs && !fits(text, columns))
            abridge(sweep, command, detail, text);
    return text;
}
