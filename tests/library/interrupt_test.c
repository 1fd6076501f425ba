#include <errno.h>
#include <signal.h>
#include <sys/time.h>

#include "fixture.h"

static void interrupt(int number) {
    phase_interrupt(loop); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe there
}

START_TEST(a_signal_handler_wakes_a_loop_that_waits) {
    phase_id timer = phase_after(loop, HOUR, say, "late");

    signal(SIGALRM, interrupt);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
    ASSERT_RUN(-EINTR, "");
    ck_assert_pstr_eq(phase_error(loop), NULL);

    phase_finally(loop, timer, say_outcome);
    phase_cancel(loop, timer);
    ASSERT_RUN(0, "cancelled@close");
}
END_TEST

START_TEST(an_interrupt_before_the_run_is_not_lost) {
    phase_immediate(loop, say, "ran");
    phase_interrupt(loop);
    ASSERT_RUN(-EINTR, "");
    ASSERT_RUN(0, "ran");
}
END_TEST

int main(void) {
    return RUN_WITH_DAEMON("interrupt", a_signal_handler_wakes_a_loop_that_waits,
                           an_interrupt_before_the_run_is_not_lost);
}
