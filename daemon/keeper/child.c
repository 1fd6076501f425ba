#include "keeper/child.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "keeper/keeper.h"
#include "proto/base/macros.h"
#include "proto/base/open.h"
#include "proto/process_settings.h"

enum {
    PROBLEMS_FD = CHILD_STREAMS
};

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

/* The ledger's lock goes only now, so the next keeper finds the pid of each child that may run. */
static void leave_keeper(const Child *child) {
    sigset_t none;

    setsid();
    child->slot->born = process_clock();
    child->slot->pid = getpid();
    ledger_close(child->ledger);

    for (int i = 0; i < CHILD_STREAMS; i++)
        if (child->fds[i] >= 0 && dup2(child->fds[i], i) < 0)
            fail(child->problems, PB__OBSTACLE__OBSTACLE_RESOURCES);
    if (dup3(child->problems, PROBLEMS_FD, O_CLOEXEC) < 0)
        fail(child->problems, PB__OBSTACLE__OBSTACLE_RESOURCES);
    closefrom(PROBLEMS_FD + 1);

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Once it is open, the command's writes may block. */
static bool redirect_output(const char *path) {
    AUTO_CLOSE int fd = open_for_caller(path, O_WRONLY | O_CREAT | O_APPEND, DEFFILEMODE);
    return fd >= 0 && fcntl(fd, F_SETFL, O_APPEND) == 0 && dup2(fd, STDOUT_FILENO) >= 0 &&
           dup2(fd, STDERR_FILENO) >= 0;
}

static int limit_open_files(uint64_t soft) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return -1;
    limit.rlim_cur = MIN(soft ?: limit.rlim_cur, limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &limit);
}

static Pb__Obstacle obstacle_to_exec(const Program *program, int error) {
    if (!program->exists || (error != ENOENT && error != ENOTDIR && error != EACCES))
        return PB__OBSTACLE__OBSTACLE_PROGRAM;
    if (strchr(program->interpreter, '\r'))
        return PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN;
    return PB__OBSTACLE__OBSTACLE_INTERPRETER;
}

void child_run(const Child *child) {
    const Pb__Caller *caller = child->caller;
    Program program;

    leave_keeper(child);
    environ = child->environment; /* for its PATH */
    umask(caller->umask);
    if (chdir(caller->directory.len ? (char *)caller->directory.data : "") < 0)
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_DIRECTORY);
    if (child->start->output.len && !redirect_output((char *)child->start->output.data))
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_OUTPUT);

    /* Before the exec, since that succeeds for "#!/usr/bin/env sh\r", and then env fails. */
    program_inspect(child->argv[0], &program);
    if (program.has_carriage_return)
        tell_keeper(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_CARRIAGE_RETURN, 0, NULL);

    if (limit_open_files(child->start->open_files) < 0 ||
        process_settings_apply(caller->process) < 0)
        fail(PROBLEMS_FD, PB__OBSTACLE__OBSTACLE_RESOURCES);
    execvp(child->argv[0], child->argv);
    tell_keeper(PROBLEMS_FD, obstacle_to_exec(&program, errno), errno, &program);
    _exit(EXIT_NOT_FOUND);
}
