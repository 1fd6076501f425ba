#include "loop/signals.h"

#include <errno.h>

bool signal_is_caught(int number) {
    /* Faults must still end the process, and a terminal's keys must still work. */
    static const int left_alone[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL, SIGABRT,
                                     SIGTRAP, SIGSYS,  SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
    for (size_t i = 0; i < ARRAY_SIZE(left_alone); i++)
        if (number == left_alone[i])
            return false;
    return (number >= 1 && number <= SIGSYS) || (number >= SIGRTMIN && number <= SIGRTMAX);
}

static void on_signals(Watcher *watcher, uint32_t events) {
    Signals *signals = CONTAINER_OF(watcher, Signals, watcher);
    struct signalfd_siginfo caught[16];

    ssize_t size = read(watcher->fd, caught, sizeof(caught));
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*caught); i++) {
        signals->current = &caught[i];
        LIST_EACH(SignalListener, listener, &signals->listeners[caught[i].ssi_signo], link)
            listener->caught(listener);
    }
    signals->current = NULL;
}

int signals_init(Signals *signals, Loop *loop) {
    sigset_t set;
    sigemptyset(&set);
    for (int number = 0; number < NSIG; number++) {
        list_init(&signals->listeners[number]);
        if (signal_is_caught(number))
            sigaddset(&set, number);
    }
    sigprocmask(SIG_SETMASK, &set, NULL);

    signals->loop = loop;
    signals->watcher =
        (Watcher){.fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), .ready = on_signals};
    if (signals->watcher.fd < 0)
        return -errno;
    return loop_watch(loop, &signals->watcher, EPOLLIN);
}

void signals_destroy(Signals *signals) {
    loop_close(signals->loop, &signals->watcher);
}
