/* libyaml writes no comments, and the crontab's are worth keeping. */
#include <ctype.h>

#include "cli/crontab/crontab.h"
#include "common/base64.h"
#include "common/macros.h"
#include "common/utf8.h"

/* Cron's own variables, and the keys that do their work. */
static const struct {
    const char *variable, *key;
} settings[] = {
    {"SHELL", "shell"}, {"MAILTO", "mail"}, {"CRON_TZ", "tz"}, {"RANDOM_DELAY", "jitter"}};

/* ---- YAML ---- */

static bool is_printable(uint32_t c) {
    return (c >= ' ' && c < 0x7f) ||
           (c >= 0xa0 && c != 0x2028 && c != 0x2029 && c != 0xfeff && c != 0xfffe && c != 0xffff);
}

static bool is_one_line(const char *text) {
    uint32_t c;

    for (size_t size, left = strlen(text); left > 0; text += size, left -= size)
        if (!(size = utf8_decode(text, left, &c)) || !(is_printable(c) || c == '\t'))
            return false;
    return true;
}

static bool needs_no_quotes(const char *text) {
    static const char *const words[] = {"null", "true", "false", "yes", "no",
                                        "on",   "off",  "y",     "n"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    return (isalpha((uint8_t)*text) || *text == '/' || *text == '$' ||
            strncmp(text, "./", 2) == 0) &&
           !strchr(": ", text[strlen(text) - 1]) && !strstr(text, ": ") && !strstr(text, " #") &&
           !strchr(text, '\t') && !strstr(text, "\u00a0") && is_one_line(text);
}

static void print_text(FILE *out, const char *text) {
    size_t size, left = strlen(text);
    uint32_t c;

    if (needs_no_quotes(text)) {
        fputs(text, out);
        return;
    }
    if (!utf8_valid(text, left)) {
        fputs("!!binary ", out);
        base64_print(out, (const uint8_t *)text, left);
        return;
    }
    fputc('"', out);
    for (; left > 0; text += size, left -= size) {
        size = utf8_decode(text, left, &c);
        if (c == '\n')
            fputs("\\n", out);
        else if (!is_printable(c))
            fprintf(out, "\\u%04x", c);
        else
            fprintf(out, "%s%.*s", c == '"' || c == '\\' ? "\\" : "", (int)size, text);
    }
    fputc('"', out);
}

static void print_pair(FILE *out, int indent, const char *key, const char *value) {
    fprintf(out, "%*s", indent, "");
    print_text(out, key);
    fputs(": ", out);
    print_text(out, value);
    fputc('\n', out);
}

/* ---- Jobs ---- */

static bool is_same(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool is_shared(const Crontab *crontab, const char *name, const char *value) {
    const Entry *entries = buffer_data(&crontab->entries);

    for (size_t i = 0; i < buffer_size(&crontab->entries) / sizeof(*entries); i++)
        if (entries[i].cron && !is_same(variables_find(entries[i].variables, name), value))
            return false;
    return true;
}

static void print_setting(const Crontab *crontab, FILE *out, int indent, const char *key,
                          const char *value) {
    if (!value && is_same(key, "mail") && crontab->has_sendmail)
        value = crontab->user;
    if (!value || !*value || (is_same(key, "shell") && is_same(value, "/bin/sh")))
        return;
    if (!is_same(key, "jitter"))
        print_pair(out, indent, key, value);
    else if (strtol(value, NULL, 10) > 0)
        fprintf(out, "%*sjitter: %ldm\n", indent, "", strtol(value, NULL, 10));
}

/* What all jobs share goes in `defaults`, and the rest in each job. */
static void print_variables(const Crontab *crontab, FILE *out, const Variables *variables,
                            const Variables *shared, bool for_defaults) {
    int indent = for_defaults ? 2 : 4;
    bool has_env = false;

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        const char *name = settings[i].variable, *value = variables_find(variables, name);
        bool in_defaults = value ? variables_find(shared, name) != NULL
                                 : !variables_find(&crontab->variables, name);
        if (in_defaults == for_defaults)
            print_setting(crontab, out, indent, settings[i].key, value);
    }
    for (size_t i = 0; i < variables->count; i++) {
        const Variable *variable = &variables->all[i];
        if ((variables_find(shared, variable->name) != NULL) != for_defaults)
            continue;
        if (!has_env)
            fprintf(out, "%*senv:\n", indent, "");
        has_env = true;
        print_pair(out, indent + 2, variable->name, variable->value);
    }
}

static void print_job(const Crontab *crontab, FILE *out, const Entry *job,
                      const Variables *shared) {
    fputs("  ", out);
    print_text(out, job->name);
    fputs(":\n", out);
    print_pair(out, 4, "cron", job->cron);
    print_pair(out, 4, "run", job->command);
    if (job->input)
        print_pair(out, 4, "stdin", job->input);
    print_variables(crontab, out, job->variables, shared, false);
}

void crontab_print(const Crontab *crontab, FILE *out) {
    const Entry *entries = buffer_data(&crontab->entries);
    size_t count = buffer_size(&crontab->entries) / sizeof(*entries);
    Variables shared = {0};

    for (size_t i = 0; i < crontab->variables.count; i++) {
        Variable variable = crontab->variables.all[i];
        if (is_shared(crontab, variable.name, variable.value))
            shared.all[shared.count++] = variable;
    }
    if (crontab->names) {
        fputs("defaults:\n  chdir: \"~\"\n  overlap: allow\n  missed: skip\n  merge: true\n", out);
        print_variables(crontab, out, &crontab->variables, &shared, true);
    }
    fputs(crontab->names ? "\njobs:\n" : "jobs: {}\n", out);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && entries[i - 1].cron)
            fputc('\n', out);
        if (entries[i].cron)
            print_job(crontab, out, &entries[i], &shared);
        else if (is_one_line(entries[i].comment))
            fprintf(out, "  #%s\n", entries[i].comment);
    }
}
