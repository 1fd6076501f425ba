/* A look at the file that a command runs, to explain why it fails. Its file system may hang. */
#pragma once

#include <linux/binfmts.h>
#include <stdbool.h>

typedef struct Program {
    bool exists;                       /* as a file that may be executed */
    bool has_carriage_return;          /* at the end of its "#!" line */
    char interpreter[BINPRM_BUF_SIZE]; /* empty if it has no such line */
} Program;

/* Searches PATH as execvp() does. */
void program_inspect(const char *name, Program *ret);
