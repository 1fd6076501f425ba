#include "lib/jobs_file/blame.h"

#include <ctype.h>

#include "lib/options/options.h"

/* An option's message spells it as the command line does. */
int blame_line(Tree *tree, size_t line, const Entry *subject, const char *cause) {
    char plain[sizeof(tree->fault.message)];
    size_t length = 0;
    bool quoted = false;

    for (const char *at = cause; *at && length < sizeof(plain) - 1; at++) {
        quoted ^= *at == '"';
        if (!quoted && (at == cause || at[-1] == ' ') && strncmp(at, "--", 2) == 0 &&
            islower((uint8_t)at[2]))
            at += 2;
        plain[length++] = *at;
    }
    plain[length] = '\0';
    return tree_refuse(tree, line, "%.60s: %s", subject->key->text, plain);
}

/* Whether the cause begins with the key's name, as in "tz needs..." and "`stop_signal` is...". */
static bool begins_with_key(const char *cause, const char *key) {
    cause += strspn(cause, "`-");
    for (; *key; key++, cause++)
        if (*cause != *key && !(*cause == '_' && *key == '-'))
            return false;
    return *cause == ' ' || *cause == '`';
}

/* Whether the first text in quotes is from the value. */
static bool quotes_value(const char *cause, const Node *value) {
    const char *open = strchr(cause, '"');
    size_t size = open ? strcspn(open + 1, "\"") : 0;

    ENTRY_EACH(entry, value)
        if (quotes_value(cause, entry->value))
            return true;
    return size > 0 && memmem(value->text, value->size, open + 1, size);
}

/* The line of the one option that the cause names or quotes, else that of the job or the queue. */
static size_t line_of_cause(const Entry *subject, const char *cause) {
    size_t line = 0, quoted = 0;

    ENTRY_EACH(entry, subject->value) {
        const char *key = entry->key->text;
        if (begins_with_key(cause, key))
            return entry->key->line;
        if (option_find(key, PHASE_FOR_EXEC) && quotes_value(cause, entry->value)) {
            line = entry->key->line;
            quoted++;
        }
    }
    return quoted == 1 ? line : subject->key->line;
}

int blame_subject(Tree *tree, const Entry *subject, const char *cause) {
    return blame_line(tree, line_of_cause(subject, cause), subject, cause);
}

void blame_step(Tree *tree, uint32_t step, const char *cause) {
    const Node *jobs = node_find(tree->root, "jobs");
    const Node *queues = node_find(tree->root, "queues");
    const Entry *subject = NULL;

    if (step >= 1 && step <= jobs->count)
        subject = &jobs->entries[step - 1];
    else if (step > jobs->count && queues && step - jobs->count <= queues->count)
        subject = &queues->entries[step - jobs->count - 1];
    if (subject)
        blame_subject(tree, subject, cause);
    else
        fault_set(&tree->fault, EINVAL, "%.300s: %s", tree->name, cause);
}
