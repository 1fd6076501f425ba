#include <ctype.h>

#include "cli/crontab/crontab.h"
#include "cli/die.h"
#include "common/calendar/cron.h"
#include "common/utf8.h"

#define BLANKS " \t"
#define LONGEST_RANDOM_DELAY 1440 /* minutes, as in cronie */

static char *skip_blanks(char *text) {
    return text + strspn(text, BLANKS);
}

static void trim_end(char *text) {
    for (size_t size = strlen(text); size > 0 && isblank((uint8_t)text[size - 1]); size--)
        text[size - 1] = '\0';
}

static char *unquote(char *text) {
    size_t size = strlen(text);

    if (size < 2 || !strchr("'\"", *text) || text[size - 1] != *text)
        return text;
    text[size - 1] = '\0';
    return text + 1;
}

static char *take_word(char **at) {
    char *word = strsep(at, BLANKS);
    *at = *at ? skip_blanks(*at) : word + strlen(word);
    return word;
}

static void note(const Crontab *crontab, const char *text) {
    complain("%s:%zu: %s", crontab->source, crontab->line, text);
}

static void add(Crontab *crontab, Entry entry) {
    if (buffer_append(&crontab->entries, &entry, sizeof(entry)) < 0)
        must(NULL);
}

/* ---- Variables ---- */

const char *variables_find(const Variables *variables, const char *name) {
    for (size_t i = 0; i < variables->count; i++)
        if (strcmp(variables->all[i].name, name) == 0)
            return variables->all[i].value;
    return NULL;
}

static bool set_variable(Crontab *crontab, const char *name, const char *value) {
    Variables *variables = &crontab->variables;
    size_t i = 0;

    while (i < variables->count && strcmp(variables->all[i].name, name) != 0)
        i++;
    if (i == LIMIT_CRONTAB_VARIABLES)
        return false;
    variables->all[i] = (Variable){name, value};
    variables->count = MAX(variables->count, i + 1);
    crontab->snapshot = NULL;
    return true;
}

/* False, with the line untouched, unless it is NAME = VALUE. */
static bool split_variable(char *line, Variable *ret) {
    char *end = line + strcspn(line, BLANKS "="), *equals = skip_blanks(end);

    if (end == line || *equals != '=')
        return false;
    *end = '\0';
    trim_end(equals + 1);
    char *value = unquote(skip_blanks(equals + 1));
    trim_end(value); /* Debian's cron does both once more, whatever crontab(5) says */
    *ret = (Variable){unquote(line), unquote(value)};
    return true;
}

void crontab_read_pam(Crontab *crontab, char *text) {
    Variable variable;

    for (char *line; (line = strsep(&text, "\n"));) {
        line = skip_blanks(line);
        line[strcspn(line, "#")] = '\0';
        if (strncmp(line, "export ", strlen("export ")) == 0)
            line += strlen("export ");
        if (split_variable(line, &variable))
            set_variable(crontab, variable.name, variable.value);
    }
}

static bool is_random_delay(const char *value) {
    return !value[strspn(value, "0123456789")] && strtol(value, NULL, 10) <= LONGEST_RANDOM_DELAY;
}

static int read_variable(Crontab *crontab, Variable variable, Fault *fault) {
    Zone zone;

    if (strcmp(variable.name, "LOGNAME") == 0) {
        note(crontab, "LOGNAME is left out: cron does not let a crontab set it");
        return 0;
    }
    if (!*variable.name || strlen(variable.name) > LIMIT_CRONTAB_VARIABLE_NAME ||
        !utf8_valid(variable.name, strlen(variable.name)))
        return fault_set(fault, EINVAL, "the variable's name is empty, too long or not UTF-8");
    if (strcmp(variable.name, "CRON_TZ") == 0 && zone_find(variable.value, "", &zone, fault) < 0)
        return -EINVAL;
    if (strcmp(variable.name, "RANDOM_DELAY") == 0 && !is_random_delay(variable.value))
        return fault_set(fault, EINVAL,
                         "RANDOM_DELAY is a number of minutes up to %d, not \"%.60s\"",
                         LONGEST_RANDOM_DELAY, variable.value);
    if (strcmp(variable.name, "MAILFROM") == 0 || strncmp(variable.name, "CONTENT_T", 9) == 0)
        note(crontab, "this stays a variable, but does not change the header of a mail");
    if (!set_variable(crontab, variable.name, variable.value))
        return fault_set(fault, EINVAL, "there are over %u variables", LIMIT_CRONTAB_VARIABLES);
    return 0;
}

/* ---- Jobs ---- */

/* Ends the command at its first bare %, and returns what follows it, or NULL. */
static char *split_command(char *command) {
    char *to = command, *from = command;

    for (; *from && *from != '%'; from++) {
        if (*from == '\\' && (from[1] == '%' || from[1] == '\\'))
            from++;
        *to++ = *from;
    }
    char *input = *from ? from + 1 : NULL;
    *to = '\0';
    return input;
}

/* Whether it stops within quotes, backquotes, $( or ${. */
static bool is_unfinished(const char *command) {
    bool in_single = false, in_double = false, in_back = false;
    size_t depth = 0;

    for (const char *at = command; *at; at++) {
        if (in_single)
            in_single = *at != '\'';
        else if (*at == '\\' && at[1])
            at++;
        else if (*at == '\'' && !in_double)
            in_single = true;
        else if (*at == '"')
            in_double = !in_double;
        else if (*at == '`')
            in_back = !in_back;
        else if (*at == '$' && (at[1] == '(' || at[1] == '{'))
            depth++;
        else if ((*at == ')' || *at == '}') && depth > 0)
            depth--;
        else if (*at == '#' && !in_double && (at == command || isblank((uint8_t)at[-1])))
            break;
    }
    return in_single || in_double || in_back || depth > 0;
}

/* Here a backslash goes only before a %. The last line gets its end. */
static const char *read_input(Arena *arena, const char *from) {
    char *input = must(arena_alloc(arena, strlen(from) + 2)), *to = input;

    for (; *from; from++) {
        if (*from == '\\' && from[1] == '%')
            *to++ = *++from;
        else
            *to++ = (char)(*from == '%' ? '\n' : *from);
    }
    if (to > input && to[-1] != '\n')
        *to++ = '\n';
    *to = '\0';
    return input;
}

/* To cron, a step beyond its field means the first value alone. So does the longest valid one. */
static void append_field(Crontab *crontab, FILE *out, const char *field, size_t index) {
    static const long longest[] = {60, 24, 32, 13, 8};
    const char *slash = strchr(field, '/');
    char *end;

    if (slash && !strchr(field, ',') && strtol(slash + 1, &end, 10) > longest[index] && !*end) {
        note(crontab, "a step is longer than its field, so as in cron only the first value counts");
        fprintf(out, "%.*s/%ld", (int)(slash - field), field, longest[index]);
    } else {
        fputs(field, out);
    }
}

static const char *read_times(Crontab *crontab, char **at) {
    size_t count = **at == '@' ? 1 : 5, size;
    char *text;

    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = 0; i < count && **at; i++) {
        fputs(i > 0 ? " " : "", out);
        append_field(crontab, out, take_word(at), i);
    }
    if (fclose(out) != 0)
        must(NULL);
    const char *times = must(arena_copy_string(&crontab->arena, text));
    free(text);
    return times;
}

/* -EINVAL for a bad line. Any other failure is a line that cron would not run for this user. */
static int read_job(Crontab *crontab, char *at, Fault *fault) {
    Cron cron;

    if (*at == '-') /* it keeps a job out of cronie's log */
        at++;
    Entry job = {.cron = read_times(crontab, &at)};
    int r = cron_parse(job.cron, 0, &cron, fault);
    if (r < 0)
        return r;
    const char *user = crontab->is_system ? take_word(&at) : crontab->user;
    if (!*at)
        return fault_set(fault, EINVAL, "it has no command");
    if (strcmp(user, crontab->user) != 0)
        return fault_set(fault, EPERM, "it is for the user %.60s, who can import it", user);
    if (*at == '-')
        return fault_set(fault, EINVAL,
                         "its command starts with an option, such as cronie's -n; take that out");
    if (!crontab->is_system && strncmp(at, "root", 4) == 0 && isblank((uint8_t)at[4]))
        note(crontab, "the command starts with \"root\"; if that is a user, give --system");

    const char *input = split_command(at);
    if (input && is_unfinished(at))
        note(crontab, "warning: as in cron, % ends the command even within quotes or $(...), so "
                      "this one will fail; write \\% in the crontab");
    if (!strchr(at, '\\')) /* which may quote a blank */
        trim_end(at);
    if (input && *input)
        job.input = read_input(&crontab->arena, input);
    if (!*at)
        return fault_set(fault, EINVAL, "it has no command before its %%");
    if (!crontab->snapshot) {
        size_t size = offsetof(Variables, all) + crontab->variables.count * sizeof(Variable);
        crontab->snapshot = must(arena_copy(&crontab->arena, &crontab->variables, size));
    }
    job.command = at;
    job.variables = crontab->snapshot;
    job.name = crontab_name(crontab, at);
    add(crontab, job);
    return 0;
}

static void read_line(Crontab *crontab, char *line) {
    Variable variable;
    Fault fault;

    if (*line == '#')
        add(crontab, (Entry){.comment = line + 1});
    if (!*line || *line == '#')
        return;
    char *copy = must(arena_copy_string(&crontab->arena, line));
    int r = split_variable(copy, &variable) ? read_variable(crontab, variable, &fault)
                                            : read_job(crontab, copy, &fault);
    if (r == 0)
        return;
    complain("%s:%zu: left out: %s", crontab->source, crontab->line, fault.message);
    crontab->bad_lines += r == -EINVAL;
    add(crontab, (Entry){.comment = " Left out:"});
    add(crontab, (Entry){.comment = line});
}

void crontab_read(Crontab *crontab, char *text) {
    set_variable(crontab, "SHELL", "/bin/sh");
    set_variable(crontab, "PATH", "/usr/bin:/bin");
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    while (*text) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = end + strspn(end, "\r");
        text += *text == '\n';
        *end = '\0';
        crontab->line++;
        read_line(crontab, skip_blanks(line));
    }
}
