#include "common/calendar/words.h"

#include <string.h>

#include "common/macros.h"

static int find(const char *const *names, const char *word, size_t length) {
    for (int i = 0; length >= 3 && names[i]; i++)
        if (strncasecmp(word, names[i], length) == 0)
            return i;
    return -1;
}

int word_month(const char *word, size_t length) {
    static const char *const months[] = {"",        "january",  "february", "march",  "april",
                                         "may",     "june",     "july",     "august", "september",
                                         "october", "november", "december", NULL};
    return find(months, word, length);
}

int word_weekday(const char *word, size_t length) {
    static const char *const days[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                       "thursday", "friday", "saturday", NULL};
    return find(days, word, length);
}

size_t word_length(const char *at) {
    return strspn(at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static size_t space_length(const char *at) {
    static const char *const spaces[] = {" ", "\t", "\r", "\n", "\u00a0", "\u202f", "\ufeff"};
    for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
        if (*at == *spaces[i] && strncmp(at, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    return 0;
}

const char *word_skip_spaces(const char *at) {
    for (size_t length; (length = space_length(at));)
        at += length;
    return at;
}

int word_number(const char **at) {
    int number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = MIN(number, 10000) * 10 + **at - '0';
    return number;
}
