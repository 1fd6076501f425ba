/* Finds and executes a command's program, and learns enough of it to explain a failure. */
#pragma once

#include <linux/binfmts.h>
#include <stdbool.h>

typedef struct Program {
    bool exists;                       /* as a file that may be executed */
    bool has_carriage_return;          /* at the end of its "#!" line */
    char interpreter[BINPRM_BUF_SIZE]; /* empty if it has no such line */
} Program;

/*
 * Like execvpe(), but with the PATH of `environment`. It calls `before_exec` for each file that it
 * tries. It returns only an errno value, and then `ret` describes the first of those files.
 */
int program_exec(char **argv, char **environment, void (*before_exec)(const Program *),
                 Program *ret);
