#include "service/kernel.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/macros.h"

/* With bad arguments, a call that is there gives a known error and needs no resources. */
static const struct {
    const char *name;
    long number;
    int error;
} calls[] = {
    {"pidfd_open", SYS_pidfd_open, EINVAL},
    {"pidfd_send_signal", SYS_pidfd_send_signal, EBADF},
    {"openat2", SYS_openat2, EINVAL},
};

/* The call's errno value, or a negative one of our own. It is made in a child, which a filter may
 * kill. */
static int try_call(long number) {
    int status;

    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(syscall(number, -1L, 0L, 0L, 0L) < 0 ? errno : ENOSYS);
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

int kernel_check(Fault *fault) {
    struct utsname system = {0};

    uname(&system);
    signal(SIGCHLD, SIG_DFL); /* whoever started us may ignore it */
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        int error = try_call(calls[i].number);
        if (error < 0)
            return fault_system(fault, -error, "cannot start a process");
        if (error != calls[i].error)
            return fault_set(fault, ENOSYS,
                             "the system call %s fails (%s): phased needs Linux 5.6 or later, with "
                             "no seccomp filter that denies it; this is Linux %s",
                             calls[i].name, strerrordesc_np(error), system.release);
    }
    return 0;
}
