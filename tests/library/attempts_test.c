#include <errno.h>
#include <math.h>

#include "fixture.h"

static void work_on(const char *const texts[], phase_callback *each) {
    for (; *texts; texts++)
        phase_set_option(loop, phase_put(loop, "q", *texts, strlen(*texts), NULL, NULL), "backoff",
                         "1h");
    phase_id worker = phase_work(loop, "q", each, NULL);
    phase_set_window(loop, worker, 10);
    phase_set_drain(loop, worker);
}

static void fail_as_asked(phase_t *phase, const phase_event *event, void *context) {
    phase_id failure = phase_fail(phase, event->delivery, 1, "no", NULL, NULL);

    note(event->data);
    if (strcmp(event->data, "never") == 0 || event->delivery.attempt == 2)
        ck_assert_int_eq(phase_set_permanent(phase, failure), 0);
    ck_assert_int_eq(phase_set_retry_after(phase, failure, PHASE_MS), 0);
}

START_TEST(neighbouring_failures_keep_their_own_retries) {
    work_on((const char *[]){"never", "soon", "never", NULL}, fail_as_asked);
    ASSERT_RUN(0, "never soon never soon");
}
END_TEST

static phase_delivery held;

static void check_progress(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_ptr_nonnull(strstr(phase_json(phase, event), "\"progress\":0.250000000,"));
    phase_complete(phase, held, NULL, 0, NULL, NULL);
    note("shown");
}

static void report_progress(phase_t *phase, const phase_event *event, void *context) {
    phase_delivery stale = held = event->delivery;

    ck_assert_int_eq(phase_progress(phase, held, 0.25), 0);
    ck_assert_int_eq(phase_progress(phase, held, NAN), -EINVAL);
    ck_assert_int_eq(phase_progress(phase, held, 1.5), -EINVAL);
    stale.lease++;
    ck_assert_int_eq(phase_progress(phase, stale, 0.75), 0);
    phase_show(phase, "1", check_progress, NULL);
}

START_TEST(only_the_lease_that_stands_reports_progress) {
    work_on((const char *[]){"a", NULL}, report_progress);
    ASSERT_RUN(0, "shown");
}
END_TEST

int main(void) {
    return RUN_WITH_DAEMON("attempts", neighbouring_failures_keep_their_own_retries,
                           only_the_lease_that_stands_reports_progress);
}
