#include "kinds/watch/git_config.h"
#include "proto/limits.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r"

/* Takes off quotes, escapes, comments and outer blanks. Gives the end of the line. */
static const char *read_value(const char *text, char value[static PATH_MAX]) {
    size_t length = 0, kept = 0;
    bool quoted = false;

    for (text += strspn(text, BLANKS); *text && *text != '\n'; text++) {
        bool escaped = *text == '\\' && text[1];
        if (escaped)
            text++;
        else if (!quoted && (*text == '#' || *text == ';'))
            break;
        if (!escaped && *text == '"') {
            quoted = !quoted;
        } else if (*text != '\n' && length < PATH_MAX - 1) {
            value[length++] = *text;
            if (quoted || !isspace((unsigned char)*text))
                kept = length;
        }
    }
    value[kept] = '\0';
    return strchrnul(text, '\n');
}

static bool is_word(const char *text, const char *word, const char *ends) {
    return text && strncasecmp(text, word, strlen(word)) == 0 &&
           strspn(text + strlen(word), ends) > 0;
}

/* `file` is the one from whose directory a relative value counts, or "". */
static void expand(const GitConfig *config, const char *value, const char *file,
                   char ret[static PATH_MAX]) {
    const char *slash = strrchr(file, '/');
    int length;

    if (strncmp(value, "~/", 2) == 0)
        length = snprintf(ret, PATH_MAX, "%s%s", config->home, value + 1);
    else if (*value != '/' && slash)
        length = snprintf(ret, PATH_MAX, "%.*s/%s", (int)(slash - file), file, value);
    else
        length = snprintf(ret, PATH_MAX, "%s", value);
    if (length >= PATH_MAX)
        *ret = '\0';
}

// NOLINTNEXTLINE(misc-no-recursion): LIMIT_GIT_CONFIG_FILES bounds it
void git_config_read(GitConfig *config, const char *path) {
    char value[PATH_MAX], included[PATH_MAX];
    AUTO_BUFFER Buffer file = {0};
    const char *section = NULL;

    if (++config->files > LIMIT_GIT_CONFIG_FILES)
        return;
    const char *text = config->read(config->context, path, &file);
    while (text && *(text += strspn(text, BLANKS "\n]"))) {
        const char *key = text;
        if (*text == '[') {
            section = text + 1;
            text += strcspn(text, "]\n");
            continue;
        }
        text += strcspn(text, "=#;\n");
        if (*text != '=') {
            text = strchrnul(text, '\n');
            continue;
        }
        text = read_value(text + 1, value);
        if (is_word(section, "core", "]") && is_word(key, "excludesFile", BLANKS "=")) {
            expand(config, value, "", config->excludes_file);
        } else if (is_word(section, "include", "]") && is_word(key, "path", BLANKS "=")) {
            expand(config, value, path, included);
            git_config_read(config, included);
        }
    }
}
