/* A crontab, read as Debian's cron reads it, and printed as a jobs file. */
#pragma once

#include <stdio.h>

#include "common/arena.h"
#include "common/buffer.h"
#include "proto/limits.h"

typedef struct Variable {
    const char *name, *value;
} Variable;

typedef struct Variables {
    size_t count;
    Variable all[LIMIT_CRONTAB_VARIABLES];
} Variables;

/* A job or, with no `cron`, a comment. */
typedef struct Entry {
    const char *comment;
    const char *name, *cron, *command, *input;
    const Variables *variables;
} Entry;

typedef struct Crontab {
    const char *source, *user;
    bool is_system, has_sendmail;
    Arena arena;
    Buffer entries;
    Variables variables;       /* so far */
    const Variables *snapshot; /* of them, or NULL if they have changed since */
    void *names;               /* a tree of tsearch(3) */
    size_t line, bad_lines;
} Crontab;

const char *variables_find(const Variables *variables, const char *name);

/* Each reader takes `text` apart in place, and keeps pointers into it. */
void crontab_read_pam(Crontab *crontab, char *text);
void crontab_read(Crontab *crontab, char *text);
void crontab_free(Crontab *crontab);

/* A name that says what the command does, and that no earlier job has. */
const char *crontab_name(Crontab *crontab, const char *command);

void crontab_print(const Crontab *crontab, FILE *out);
