#include <ctype.h>
#include <search.h>

#include "cli/crontab/crontab.h"
#include "cli/die.h"

enum {
    LONGEST_STEM = 32
};

typedef struct Name {
    char text[LONGEST_STEM + sizeof("-4294967295")];
    unsigned uses;
} Name;

/* `list` has a space on both sides of each word. */
static bool is_among(const char *word, const char *list) {
    char spaced[LONGEST_STEM];
    return snprintf(spaced, sizeof(spaced), " %s ", word) < LONGEST_STEM && strstr(list, spaced);
}

/* The word of a simple command that names its work, or NULL if it only prepares for another. */
static const char *find_program(char *command) {
    bool is_lock = false;

    for (char *word; (word = strsep(&command, " \t(){}'\""));) {
        const char *base = basename(word);
        if (is_among(base, " cd test [ [[ . source sleep export command umask set if for "))
            return NULL;
        if (!isalpha((uint8_t)*base) || strpbrk(word, "=<>"))
            continue;
        if (!is_lock && !is_among(base, " env nice ionice nohup timeout chronic exec sudo flock "
                                        "then do sh bash php perl python python3 ruby node "
                                        "run-parts "))
            return base;
        is_lock = strcmp(base, "flock") == 0;
    }
    return NULL;
}

static void find_stem(char *command, Name *name) {
    const char *program = NULL;

    while (!program && command)
        program = find_program(strsep(&command, ";&|"));
    if (!program)
        program = "command";
    const char *extension = strncmp(program, "cron.", 5) == 0 ? NULL : strrchr(program, '.');
    for (size_t i = 0; i < LONGEST_STEM && program[i] && program + i != extension; i++)
        name->text[i] =
            (char)(isalnum((uint8_t)program[i]) || program[i] == '_' ? program[i] : '-');
}

static int compare(const void *a, const void *b) {
    return strcmp(((const Name *)a)->text, ((const Name *)b)->text);
}

const char *crontab_name(Crontab *crontab, const char *command) {
    Name *name = must(calloc(1, sizeof(*name)));

    find_stem(must(arena_copy_string(&crontab->arena, command)), name);
    size_t length = strlen(name->text);
    Name *first = *(Name **)must(tsearch(name, &crontab->names, compare));
    for (const Name *found = first; found != name;) {
        snprintf(name->text + length, sizeof(name->text) - length, "-%u", ++first->uses + 1);
        found = *(Name **)must(tsearch(name, &crontab->names, compare));
    }
    return name->text;
}

void crontab_free(Crontab *crontab) {
    tdestroy(crontab->names, free);
    buffer_free(&crontab->entries);
    arena_free(&crontab->arena);
}
