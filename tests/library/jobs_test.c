/* Each kind and each setting of a job. */
#include "fixture.h"

static void say_data(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(strlen(event->data), event->size);
    note(event->data);
}

static void say_type(phase_t *phase, const phase_event *event, void *size) {
    ck_assert_uint_eq(event->stat->size, *(size_t *)size);
    note(event->stat->type);
}

static void say_payload(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_uint_eq(strlen(event->payload) + 1, event->payload_size);
    note(event->payload);
}

static char contents[(6 << 20) + 1];

static void say_same(phase_t *phase, const phase_event *event, void *size) {
    ck_assert_uint_eq(event->size, *(const size_t *)size);
    ck_assert(memcmp(event->data, contents, event->size) == 0 && event->data[event->size] == '\0');
    note("same");
}

START_TEST(large_and_small_reads_arrive_whole_among_each_other) {
    static const size_t sizes[] = {512 << 10,       sizeof(contents), 1,
                                   (512 << 10) - 1, 1 << 20,          1 << 20};

    for (size_t i = 0; i < sizeof(contents); i++)
        contents[i] = (char)(i % 127 + 1);
    phase_write(loop, "large", contents, sizeof(contents), NULL, NULL);
    for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
        phase_set_length(loop, phase_read(loop, "large", say_same, (void *)&sizes[i]), sizes[i]);
    ASSERT_RUN(0, "same same same same same same");
}

START_TEST(files_are_written_read_and_examined) {
    char data[] = "abcdef";
    size_t size = 8;
    phase_write(loop, "file\xff", data, 6, NULL, NULL);
    data[0] = '?'; /* it was copied */
    phase_append(loop, "file\xff", "gh", 2, NULL, NULL);
    phase_set_offset(loop, phase_write(loop, "file\xff", "C", 1, NULL, NULL), 2);
    phase_read(loop, "file\xff", say_data, NULL);
    phase_id part = phase_read(loop, "file\xff", say_data, NULL);
    phase_set_offset(loop, part, 1);
    phase_set_length(loop, part, 3);
    phase_stat(loop, "file\xff", say_type, &size);
    ASSERT_RUN(0, "abCdefgh bCd file");
}

START_TEST(a_timer_is_never_early) {
    int64_t start = now();
    phase_after(loop, 20 * PHASE_MS, say, "timer");
    ASSERT_RUN(0, "timer");
    ck_assert_int_ge(now() - start, 20 * PHASE_MS);
}

START_TEST(an_uncaught_failure_is_reported) {
    phase_finally(loop, phase_read(loop, "missing", say, "then"), say_outcome);
    ASSERT_RUN(1, "ENOENT@pending");
    ck_assert_ptr_nonnull(strstr(phase_error(loop), "missing"));
}

START_TEST(a_bad_argument_fails_its_job_later) {
    phase_catch(loop, phase_after(loop, -1, say, "then"), say_outcome);
    phase_catch(loop, phase_read(loop, NULL, say, "then"), say_outcome);
    phase_immediate(loop, say, "immediate");
    ck_assert_str_eq(trace, "");
    ASSERT_RUN(0, "immediate EINVAL@pending EINVAL@pending");
}

START_TEST(cancel_runs_no_callback_and_ignores_an_ended_job) {
    phase_id job = phase_after(loop, HOUR, say, "then");
    phase_finally(loop, job, say_outcome);
    phase_cancel(loop, job);
    ck_assert_str_eq(trace, "");
    ASSERT_RUN(0, "cancelled@close");

    phase_immediate(loop, say, "next");
    phase_cancel(loop, job);
    phase_cancel(loop, 0);
    phase_cancel(loop, UINT64_MAX);
    ASSERT_RUN(0, "cancelled@close next");
}

START_TEST(payloads_come_back) {
    phase_set_payload(loop, phase_after(loop, 200 * PHASE_MS, say_payload, NULL), "two", 4);
    phase_set_payload(loop, phase_after(loop, 0, say_payload, NULL), "one", 4);
    phase_set_payload(loop, phase_after(loop, 201 * PHASE_MS, say_payload, NULL), "three", 6);
    ASSERT_RUN(0, "one two three");
}

START_TEST(a_setting_must_fit_the_job_and_come_in_time) {
    phase_id job = phase_after(loop, HOUR, NULL, NULL);
    ck_assert_int_eq(phase_set_offset(loop, job, 1), -EINVAL);
    phase_unref(loop, job);
    phase_immediate(loop, say, "sent");
    ASSERT_RUN(0, "sent");
    ck_assert_int_eq(phase_set_timeout(loop, job, 0), -EALREADY);
}

START_TEST(ref_undoes_unref) {
    phase_id job = phase_after(loop, 5 * PHASE_MS, say, "timer");
    phase_unref(loop, job);
    ASSERT_RUN(0, "");
    phase_ref(loop, job);
    ASSERT_RUN(0, "timer");
}

int main(void) {
    return RUN_WITH_DAEMON("jobs", large_and_small_reads_arrive_whole_among_each_other,
                           files_are_written_read_and_examined, a_timer_is_never_early,
                           an_uncaught_failure_is_reported, a_bad_argument_fails_its_job_later,
                           cancel_runs_no_callback_and_ignores_an_ended_job, payloads_come_back,
                           a_setting_must_fit_the_job_and_come_in_time, ref_undoes_unref);
}
