#include "keeper/shutdown.h"

#include "keeper/attempt.h"
#include "proto/limits.h"

#define CHECK_PAUSE (20 * NS_PER_MS)
#define LOG_TIME (3 * LIMIT_GRACE) /* what commands left behind gets its TERM after theirs */

static struct {
    Signals *signals;
    SignalListener terminate;
    Timer check;
    uint64_t began; /* 0 until then */
} state;

static void on_check(Task *task) {
    uint64_t now = clock_now();

    if (attempts_are_idle() || (!attempts_are_stopping() && now > state.began + LOG_TIME))
        loop_stop(state.signals->loop);
    else
        loop_start_timer(state.signals->loop, &state.check, now + CHECK_PAUSE);
}

/* Process 1 may be hidden from us, and its name changes for the last stage of a reboot. */
static bool is_manager(pid_t pid) {
    return pid == 1 || process_has_name(pid, "systemd");
}

static void on_terminate(SignalListener *listener) {
    const struct signalfd_siginfo *signal = state.signals->current;
    bool requested = signal->ssi_code == SI_QUEUE && signal->ssi_int == SHUTDOWN_REQUEST;

    if (state.began || !(requested || is_manager((pid_t)signal->ssi_pid)))
        return;
    state.began = clock_now();
    attempts_shut_down(!requested);
    on_check(NULL);
}

void shutdown_listen(Signals *signals) {
    state.signals = signals;
    state.terminate.caught = on_terminate;
    task_init(&state.check.task, on_check);
    signals_listen(signals, SIGTERM, &state.terminate);
}
