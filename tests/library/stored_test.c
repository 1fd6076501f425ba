/* What phasectl does with stored jobs, queues, plans and the daemon, through public calls. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "fixture.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static phase_id add(const char *name, const char *script) {
    phase_id job = phase_exec(loop, WORDS("sh", "-c", script), NULL, NULL);
    phase_set_detached(loop, job);
    phase_set_name(loop, job, name, false);
    return job;
}

static void finish(const char *name, const char *script) {
    add(name, script);
    ASSERT_RUN(0, "");
    phase_await(loop, name, NULL, NULL);
    ASSERT_RUN(0, "");
}

/* The context names the field. */
static void say_text(phase_t *phase, const phase_event *event, void *field) {
    note(phase_text(event, field));
}

static void say_number(phase_t *phase, const phase_event *event, void *field) {
    char number[32];
    snprintf(number, sizeof(number), "%lld", (long long)phase_number(event, field));
    note(number);
}

static void check_record(phase_t *phase, const phase_event *event, void *context) {
    size_t size = 0;
    const char *packed = phase_packed(phase, event, &size);

    ck_assert_int_eq(event->state, PHASE_JOB_FAILED);
    ck_assert_int_eq(phase_number(event, "exit_code"), 3);
    ck_assert_int_eq(phase_number(event, "no_such_field") + phase_number(event, "name"), 0);
    ck_assert_str_eq(phase_text(event, "id"), "");
    ck_assert_ptr_nonnull(strstr(phase_json(phase, event), "{\"id\":1,\"name\":\"bad\","));
    ck_assert_uint_gt(size, 7);
    ck_assert_mem_eq(packed,
                     "\x08\x01\x12\x03"
                     "bad",
                     7);
    note("checked");
}

START_TEST(a_record_comes_in_three_forms) {
    finish("bad", "exit 3");
    phase_show(loop, "bad", check_record, NULL);
    ASSERT_RUN(0, "checked");
    phase_catch(loop, phase_show(loop, "nobody", NULL, NULL), say_outcome);
    ASSERT_RUN(0, "checked ENOENT@pending");
}
END_TEST

START_TEST(options_narrow_a_listing) {
    finish("good", "true");
    finish("bad", "false");
    phase_list(loop, say_text, "name");
    ASSERT_RUN(0, "good bad");
    phase_id failed = phase_list(loop, say_text, "name");
    ck_assert_int_eq(phase_set_option(loop, failed, "state", "Failed, timeout"), 0);
    phase_finally(loop, failed, say);
    ASSERT_RUN(0, "good bad bad name");
}
END_TEST

START_TEST(jobs_are_retried_and_removed_by_name) {
    finish("once", "test -e ran || { touch ran; false; }");
    phase_manage(loop, PHASE_RETRY, WORDS("once"), NULL, NULL);
    ASSERT_RUN(0, "");
    phase_await(loop, "once", say_number, "exit_code");
    ASSERT_RUN(0, "0");
    phase_manage(loop, PHASE_REMOVE, WORDS("once"), NULL, NULL);
    ASSERT_RUN(0, "0");
    phase_list(loop, say_text, "name");
    ASSERT_RUN(0, "0");
}
END_TEST

START_TEST(options_choose_the_jobs_to_remove) {
    finish("good", "true");
    finish("bad", "false");
    phase_id remove = phase_manage(loop, PHASE_REMOVE, NULL, say_number, "changed");
    ck_assert_int_eq(phase_set_option(loop, remove, "state", "failed"), 0);
    ASSERT_RUN(0, "1");
    phase_list(loop, say_text, "name");
    ASSERT_RUN(0, "1 good");
}
END_TEST

static void say_end_of_member(phase_t *phase, const phase_event *event, void *context) {
    if (event->added > 0)
        say_number(phase, event, "added");
    else
        say_number(phase, event, "exit_code");
}

START_TEST(an_attached_batch_tells_of_each_end) {
    const struct iovec inputs[] = {{"x\0"
                                    "0",
                                    3},
                                   {"y\0"
                                    "7",
                                    3}};

    phase_id batch =
        phase_exec(loop, WORDS("sh", "-c", "exit $0", "{2}"), say_end_of_member, "unsuccessful");
    ck_assert_int_eq(phase_set_inputs(loop, batch, inputs, 2), 0);
    phase_set_option(loop, batch, "jobs", "1");
    phase_finally(loop, batch, say_number);
    ASSERT_RUN(0, "2 0 7 1");
}
END_TEST

START_TEST(a_batch_goes_through_a_queue) {
    const struct iovec inputs[] = {{"0", 1}, {"1", 1}, {"2", 1}};

    phase_set_option(loop, phase_queue(loop, "q", say_number, "limit"), "limit", "2");
    ASSERT_RUN(0, "2");
    phase_id batch = phase_exec(loop, WORDS("test", "{}", "=", "0"), say_number, "added");
    ck_assert_int_eq(phase_set_inputs(loop, batch, inputs, 3), 0);
    phase_set_queue(loop, batch, "q");
    phase_set_detached(loop, batch);
    ASSERT_RUN(0, "2 3");
    phase_await_queue(loop, "q", say_number, "unsuccessful");
    ASSERT_RUN(0, "2 3 2");
    phase_set_inputs(loop, phase_put(loop, "q", NULL, 0, say_number, "added"), inputs, 2);
    ASSERT_RUN(0, "2 3 2 2");
}
END_TEST

START_TEST(a_command_gets_the_streams_it_is_given) {
    char text[8] = "";
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    phase_id echo = phase_exec(loop, WORDS("echo", "hi"), NULL, NULL);
    ck_assert_int_eq(phase_set_streams(loop, echo, (int[]){-1, ends[1], -1}, false), 0);
    ASSERT_RUN(0, "");
    ck_assert_int_eq(read(ends[0], text, sizeof(text) - 1), 3);
    ck_assert_str_eq(text, "hi\n");
}
END_TEST

/* ---- Options ---- */

START_TEST(a_bad_option_fails_its_job_alone) {
    phase_id bad = add("bad", "touch ran");

    ck_assert_int_eq(phase_set_option(loop, bad, "retry", "many"), -EINVAL);
    ck_assert_ptr_nonnull(strstr(phase_error(loop), "--retry needs a whole number"));
    phase_catch(loop, bad, say_outcome);
    phase_id unchecked = add("unchecked", "touch ran");
    ck_assert_int_eq(phase_set_option(loop, unchecked, "debounce", "1s"), 0);
    phase_catch(loop, unchecked, say_outcome);
    phase_id checked = add("checked", "touch ran");
    phase_set_option(loop, checked, "now", NULL);
    ck_assert_int_eq(phase_check_options(loop, checked), -EINVAL);
    phase_catch(loop, checked, say_outcome);
    add("good", "true");
    ASSERT_RUN(0, "EINVAL@poll EINVAL@poll EINVAL@poll");
    trace[0] = '\0';
    phase_list(loop, say_text, "name");
    ASSERT_RUN(0, "good");
}
END_TEST

static phase_id start_taker(unsigned command) {
    switch (command) {
    case PHASE_FOR_EXEC:
        return add("", "true");
    case PHASE_FOR_PUT:
        return phase_put(loop, "q", "", 0, NULL, NULL);
    case PHASE_FOR_TRIGGER:
        return phase_trigger(loop, NULL, NULL);
    case PHASE_FOR_LIST:
        return phase_list(loop, NULL, NULL);
    case PHASE_FOR_MANAGE:
        return phase_manage(loop, PHASE_CANCEL, NULL, NULL, NULL);
    default:
        return phase_queue(loop, "q", NULL, NULL);
    }
}

static const char *sample_for(const phase_option *option) {
    static const char *const samples[][2] = {{"HOW", "skip"},
                                             {"STATE,...", "queued"},
                                             {"N/DURATION", "1/s"},
                                             {"WHEN", "always"},
                                             {"SIZE", "1G"}};

    for (size_t i = 0; option->value && i < sizeof(samples) / sizeof(*samples); i++)
        if (strcmp(option->value, samples[i][0]) == 0)
            return samples[i][1];
    return option->value ? "1" : NULL;
}

START_TEST(each_row_of_the_table_can_be_set) {
    const phase_option *option;
    size_t rows = 0;

    for (; (option = phase_option_at(rows)); rows++)
        for (unsigned command = 1; command <= option->commands; command *= 2)
            if (option->commands & command)
                ck_assert_msg(phase_set_option(loop, start_taker(command), option->name,
                                               sample_for(option)) == 0,
                              "%s", phase_error(loop));
    ck_assert_uint_gt(rows, 40);
    ck_assert_int_eq(phase_set_option(loop, start_taker(PHASE_FOR_PUT), "watch", "."), -EINVAL);
}
END_TEST

START_TEST(options_make_a_schedule_and_a_trigger) {
    phase_id schedule = add("beat", "true");
    phase_set_option(loop, schedule, "now", NULL);
    phase_set_option(loop, schedule, "every", "1h");
    ASSERT_RUN(0, "");
    phase_show(loop, "beat", say_text, "trigger");
    ASSERT_RUN(0, "every 1h");
    phase_id beats = phase_trigger(loop, say, "beat");
    phase_set_option(loop, beats, "every", "1ms");
    phase_set_count(loop, beats, 2);
    ASSERT_RUN(0, "every 1h beat beat");
    phase_list_runs(loop, 1, 0, say_number, "schedule");
    ASSERT_RUN(0, "every 1h beat beat 1");
}
END_TEST

/* ---- Logs ---- */

static void say_part(phase_t *phase, const phase_event *event, void *context) {
    char word[64];

    if (event->part == PHASE_PART_OUTPUT || event->part == PHASE_PART_ERRORS) {
        snprintf(word, sizeof(word), "%s:%.*s", event->part == PHASE_PART_OUTPUT ? "out" : "err",
                 (int)event->size, event->data);
        note(word);
        close(open("seen", O_CREAT | O_WRONLY, 0600));
    } else if (event->part == PHASE_PART_EVENT) {
        note(phase_text(event, "name"));
    }
}

#define TWO_PARTS "printf a; until test -e seen; do sleep 0.01; done; printf b >&2"

START_TEST(a_log_is_followed_and_read_again) {
    add("talk", TWO_PARTS);
    ASSERT_RUN(0, "");
    phase_log(loop, "talk", 0, true, say_part, NULL);
    ASSERT_RUN(0, "out:a err:b");
    phase_log(loop, "talk", 1, false, say_part, NULL);
    ASSERT_RUN(0, "out:a err:b out:a err:b");
    phase_log(loop, "talk", 2, false, say_part, NULL);
    ck_assert_int_eq(phase_run(loop), 1);
    ck_assert_ptr_nonnull(strstr(phase_error(loop), "has no attempt 2"));
}
END_TEST

static void cancel_at_output(phase_t *phase, const phase_event *event, void *context) {
    if (event->part == PHASE_PART_OUTPUT)
        phase_cancel(phase, event->id);
}

START_TEST(a_log_that_is_followed_can_be_cancelled) {
    add("talk", TWO_PARTS);
    ASSERT_RUN(0, "");
    phase_finally(loop, phase_log(loop, "talk", 0, true, cancel_at_output, NULL), say_outcome);
    ASSERT_RUN(0, "cancelled@close");
    phase_manage(loop, PHASE_CANCEL, WORDS("talk"), NULL, NULL);
    phase_await(loop, "talk", NULL, NULL);
    ASSERT_RUN(0, "cancelled@close");
}
END_TEST

/* ---- Plans and the daemon ---- */

/* One frame: the Job {name: "p", immediate: {}}. */
static const phase_plan plan = {.steps = "\x05\0\0\0\x0a\x01p\x5a\0", .size = 9};

START_TEST(a_plan_is_run_and_stored) {
    phase_run_plan(loop, &plan, say_text, "name");
    ASSERT_RUN(0, "p");
    phase_store_plan(loop, &plan, say_number, "job");
    ASSERT_RUN(0, "p 1");
    phase_log(loop, "1", 0, true, say_part, NULL);
    ASSERT_RUN(0, "p 1 p");

    phase_plan cut = {.steps = plan.steps, .size = plan.size - 1};
    phase_catch(loop, phase_run_plan(loop, &cut, NULL, NULL), say_outcome);
    ASSERT_RUN(0, "p 1 p EBADMSG@poll");
}
END_TEST

static void say_kind_and_stop(phase_t *phase, const phase_event *event, void *context) {
    if (strcmp(phase_text(event, "name"), "p") == 0) {
        note(context);
        phase_cancel(phase, event->id);
    }
}

static void run_plan(phase_t *phase, const phase_event *event, void *context) {
    phase_run_plan(phase, &plan, NULL, NULL);
}

START_TEST(other_clients_are_observed_and_traced) {
    phase_observe(loop, say_kind_and_stop, "event");
    phase_immediate(loop, run_plan, NULL);
    ASSERT_RUN(0, "event");
    phase_trace(loop, say_kind_and_stop, "span");
    phase_immediate(loop, run_plan, NULL);
    ASSERT_RUN(0, "event span");
}
END_TEST

static void check_pid(phase_t *phase, const phase_event *event, void *context) {
    ck_assert_int_eq(phase_number(event, "pid"), daemon_pid);
    note("status");
}

START_TEST(the_daemon_is_asked_and_stopped) {
    ck_assert_int_eq(phase_managed_by(loop), PHASE_NO_MANAGER);
    phase_close(loop);
    loop = phase_new(PHASE_NO_START | PHASE_UNORDERED);
    phase_daemon_status(loop, check_pid, NULL);
    phase_shutdown(loop, say_number, "running");
    phase_catch(loop, phase_daemon_status(loop, NULL, NULL), say_outcome);
    ASSERT_RUN(0, "status 0 ECONNREFUSED@poll");
    phase_list(loop, NULL, NULL);
    ck_assert_int_eq(phase_run(loop), -ECONNREFUSED);
}
END_TEST

int main(void) {
    return RUN_WITH_DAEMON("stored", a_record_comes_in_three_forms, options_narrow_a_listing,
                           jobs_are_retried_and_removed_by_name, options_choose_the_jobs_to_remove,
                           a_batch_goes_through_a_queue, an_attached_batch_tells_of_each_end,
                           a_command_gets_the_streams_it_is_given, a_bad_option_fails_its_job_alone,
                           each_row_of_the_table_can_be_set, options_make_a_schedule_and_a_trigger,
                           a_log_is_followed_and_read_again,
                           a_log_that_is_followed_can_be_cancelled, a_plan_is_run_and_stored,
                           other_clients_are_observed_and_traced, the_daemon_is_asked_and_stopped);
}
