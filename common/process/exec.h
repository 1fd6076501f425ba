/*
 * Starting a command: what its process does between the fork and the exec. That process may share
 * its parent's memory, so nothing here allocates.
 */
#pragma once

#include <linux/binfmts.h>
#include <sys/wait.h>

#include "common/process/tree.h"

enum {
    EXEC_STREAMS = 3
};

/* What is known of a program's file, to explain why it failed. */
typedef struct Program {
    bool exists;                       /* as a file that may be executed */
    bool has_carriage_return;          /* at the end of its "#!" line */
    char interpreter[BINPRM_BUF_SIZE]; /* empty if it has no such line */
} Program;

typedef void ExecHook(const Program *program);

/* A descriptor for standard input. A file, so that a command which does not read blocks nobody. */
int exec_input_file(const void *bytes, size_t size);

/* Makes this process lead a new tree, with no signal blocked. A stream of -1 stays as it is. */
int exec_lead_tree(TreeScope scope, const int streams[static EXEC_STREAMS]);

/*
 * Like execvpe(), but with the PATH of `environment`. It calls
 * `before_exec`, which may be NULL, for each file that it tries. It returns only an errno value,
 * and then `ret` describes the first of those files.
 */
int exec_program(char **argv, char **environment, ExecHook *before_exec, Program *ret);

/* The exit code that a shell gives for that status of waitpid(). */
static inline int exec_exit_code(int wait_status) {
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
