#include "keeper/child.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "common/folder.h"
#include "common/macros.h"
#include "common/open.h"
#include "keeper/keeper.h"
#include "proto/process_settings.h"

#define PROBLEMS_FD EXEC_STREAMS

_Static_assert(sizeof(StartProblem) <= PIPE_BUF, "all children share one pipe");

static void tell_keeper(int fd, Pb__Obstacle obstacle, int error, const Program *program) {
    StartProblem problem = {.pid = getpid(), .obstacle = obstacle, .error = error};

    if (program)
        memcpy(problem.interpreter, program->interpreter, sizeof(problem.interpreter));
    if (write(fd, &problem, sizeof(problem)) < 0)
        _exit(EXIT_CANNOT_RUN);
}

static _Noreturn void fail(int fd, Pb__Obstacle obstacle) {
    tell_keeper(fd, obstacle, errno, NULL);
    _exit(EXIT_NOT_FOUND);
}

/* It holds the ledger's lock until its pid is there, so the next keeper knows of each that runs. */
static void leave_keeper(const Child *child) {
    int r = exec_lead_tree(TREE_SESSION, child->fds);
    if (child->slot) {
        child->slot->born = process_clock();
        child->slot->pid = getpid();
    }

    if (r < 0)
        errno = -r;
    if (r < 0 || dup3(child->problems, PROBLEMS_FD, O_CLOEXEC) < 0)
        fail(child->problems, PB__OBSTACLE__OBSTACLE_RESOURCES);
    closefrom(PROBLEMS_FD + 1);
}

static int open_output(const char *path) {
    int flags = O_WRONLY | O_CREAT | O_APPEND;

    int fd = open_for_caller(path, flags, DEFFILEMODE);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    folder_make_parents(path, ACCESSPERMS);
    return open_for_caller(path, flags, DEFFILEMODE);
}

/* Once it is open, the command's writes may block. */
static bool redirect_output(const char *path) {
    AUTO_CLOSE int fd = open_output(path);
    return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 && dup2(fd, STDOUT_FILENO) >= 0 &&
           dup2(fd, STDERR_FILENO) >= 0;
}

static int limit_open_files(uint64_t soft) {
    struct rlimit limit;

    if (soft == 0)
        return 0;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return -1;
    limit.rlim_cur = MIN(soft, limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit);
}

static Pb__Obstacle obstacle_to_exec(const Program *program, int error) {
    if (!program->exists || (error != ENOENT && error != ENOTDIR && error != EACCES))
        return PB__OBSTACLE__OBSTACLE_PROGRAM;
    if (strchr(program->interpreter, '\r'))
        return PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN;
    return PB__OBSTACLE__OBSTACLE_INTERPRETER;
}

/* Before the exec, since that succeeds for "#!/usr/bin/env sh\r", and then env fails. */
static void warn_of_carriage_return(const Program *program) {
    if (program->has_carriage_return)
        tell_keeper(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN, 0, NULL);
}

void child_run(const Child *child) {
    const Pb__Caller *caller = child->caller;
    Program program;

    leave_keeper(child);
    umask(caller->umask);
    if (chdir(caller->directory.len ? (char *)caller->directory.data : "") < 0)
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_DIRECTORY);
    if (child->output && !redirect_output(child->output))
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_OUTPUT);

    if (limit_open_files(child->open_files) < 0)
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_RESOURCES);
    if (child->shares_memory)
        process_settings_apply_except_oom_score(caller->process);
    else if (process_settings_apply(caller->process) < 0)
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_RESOURCES);

    int error = exec_program(child->argv, child->environment, warn_of_carriage_return, &program);
    tell_keeper(PROBLEMS_FD, obstacle_to_exec(&program, error), error, &program);
    _exit(EXIT_NOT_FOUND);
}
