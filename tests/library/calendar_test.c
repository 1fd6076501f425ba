#include <stdio.h>

#include "tests/library/fixture.h"

START_TEST(a_time_comes_and_is_not_early) {
    struct timespec due, end;
    char text[64];

    clock_gettime(CLOCK_REALTIME, &due);
    snprintf(text, sizeof(text), "@%ld", due.tv_sec + 3);
    phase_at(loop, text, say, "first");
    phase_at(loop, text, say, "second");
    ASSERT_RUN(0, "first second");
    clock_gettime(CLOCK_REALTIME, &end);
    ck_assert_int_ge(end.tv_sec, due.tv_sec + 3);
}

static phase_id briefly(phase_id job) {
    phase_set_timeout(loop, job, PHASE_MS);
    phase_catch(loop, job, say_outcome);
    return job;
}

START_TEST(the_zone_is_the_callers_unless_one_is_set) {
    setenv("TZ", "Nowhere/Land", true);
    briefly(phase_cron(loop, "0 0 29 2 *", say, "then"));
    ck_assert_int_eq(phase_run(loop), 0);
    phase_id job = briefly(phase_cron(loop, "0 0 29 2 *", say, "then"));
    ck_assert_int_eq(phase_set_zone(loop, job, "Asia/Tokyo"), 0);
    ASSERT_RUN(0, "EINVAL@pending timeout@close");
    ck_assert_str_eq(getenv("TZ"), "Nowhere/Land");
}

START_TEST(bad_times_fail_their_jobs) {
    phase_catch(loop, phase_at(loop, NULL, say, "then"), say_outcome);
    phase_catch(loop, phase_at(loop, "2001-01-01", say, "then"), say_outcome);
    phase_catch(loop, phase_cron(loop, "0 0 30 2 *", say, "then"), say_outcome);
    ASSERT_RUN(0, "EINVAL@pending EINVAL@pending EINVAL@pending");
}

int main(void) {
    return RUN_WITH_DAEMON("calendar", a_time_comes_and_is_not_early,
                           the_zone_is_the_callers_unless_one_is_set, bad_times_fail_their_jobs);
}
