/* Signals, read from a signalfd. One that nobody listens for does nothing. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#include "loop/loop.h"

typedef struct SignalListener {
    List link;
    void (*caught)(struct SignalListener *listener); /* may remove itself, but no other */
} SignalListener;

typedef struct Signals {
    Loop *loop;
    Watcher watcher;
    List listeners[NSIG];
    const struct signalfd_siginfo *current; /* while its listeners are called */
} Signals;

/* Whether the signal is one that the signalfd reports. */
bool signal_is_caught(int number);

/* Blocks those signals, so it must come before any thread starts. */
int signals_init(Signals *signals, Loop *loop);
void signals_destroy(Signals *signals);

static inline void signals_listen(Signals *signals, int number, SignalListener *listener) {
    list_append(&signals->listeners[number], &listener->link);
}
