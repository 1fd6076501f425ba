#pragma once

#include <limits.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Commands inherit what is ignored. sigaction() refuses two signals that posix_spawn() ignores. */
static inline void signals_restore_defaults(void) {
    static const unsigned long default_action[8];

    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / CHAR_BIT);
}

/* From "USR1", "SIGUSR1", "10" or "RTMIN+1", in any letter case. Not positive for anything else. */
int signal_parse(const char *text);
