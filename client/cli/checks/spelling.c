#include "cli/checks/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "common/macros.h"

enum {
    LONGEST_WORD = 32
};

static bool same(char one, char other) {
    return tolower((unsigned char)one) == tolower((unsigned char)other);
}

/* The letters to insert, delete, replace or swap with their neighbours. */
static size_t edit_distance(const char *from, const char *to) {
    size_t rows = strlen(from), columns = strlen(to);
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replaced = cost[i - 1][j - 1] + (same(from[i - 1], to[j - 1]) ? 0 : 1);
            cost[i][j] = MIN(replaced, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same(from[i - 1], to[j - 2]) && same(from[i - 2], to[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void spelling_offer(Spelling *spelling, const char *word) {
    size_t length = strlen(spelling->typed);

    if (length > LONGEST_WORD || strlen(word) > LONGEST_WORD)
        return;
    size_t distance = edit_distance(spelling->typed, word);
    bool is_close = distance <= MAX(length, strlen(word)) / 3;
    bool begins_it = length >= 3 && strncasecmp(word, spelling->typed, length) == 0;
    if ((is_close || begins_it) && (!spelling->best || distance < spelling->distance)) {
        spelling->best = word;
        spelling->distance = distance;
    }
}
