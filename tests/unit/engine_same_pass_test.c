/* Requests that meet in one pass. */
#include "tests/unit/engine_fixture.h"

START_TEST(a_run_keeps_its_spec_when_its_schedule_is_replaced) {
    Pb__Exec exec = schedule_in("held");

    pause_queue("held");
    exec.name = "beat";
    submit_report(add_schedule(exec), &(Firing){0});
    exec.replace = true;
    exec.priority = 1;
    add(exec);
    reopen();
    ASSERT_STATES("1:queued 2:queued");
}

START_TEST(a_retry_brings_back_a_dependent_that_was_just_skipped) {
    pause_queue("held");
    add(command_in("held"));
    add_after("1");
    submit_manage(ACTION(CANCEL), "1");
    answer_of(submit_manage(ACTION(RETRY), "1"));
    ASSERT_STATES("1:queued 2:waiting");
}

static void check_no_further_order(Task *task) {
    ck_assert_uint_eq(order_count, orders_taken);
}

START_TEST(a_plan_has_its_last_report_back_before_it_runs_again) {
    Pb__Detach plan = PB__DETACH__INIT;
    PlanReport last = {.request = {.type = REQUEST_PLAN, .done.run = check_no_further_order},
                       .job = 1,
                       .state = STATE(FAILED)};

    answer_of(submit(PB__JOB__KIND_DETACH, &plan));
    take_order(ORDER_RUN_PLAN, 1);
    submit_request(&last.request);
    submit_manage(ACTION(RETRY), "1");
    ASSERT_STATES("1:waiting"); /* the listing commits, in the same pass */
    take_order(ORDER_RUN_PLAN, 1);
}

START_TEST(a_message_that_is_cancelled_at_once_still_replaces) {
    ProtobufCBinaryData data = bytes_of_string("old");
    Pb__Put put = put_of("mail", &data, 1);

    put.name = "letter";
    answer_of(submit(PB__JOB__KIND_PUT, &put));
    data = bytes_of_string("new");
    put.replace = true;
    submit(PB__JOB__KIND_PUT, &put);
    answer_of(submit_manage(ACTION(CANCEL), "letter"));
    ASSERT_STATES("1:cancelled 2:cancelled");
}

START_TEST(a_refused_job_leaves_the_totals) {
    Pb__Exec child = command_in("");
    char *parent = "1";

    add(command_in(""));
    finish(1, 1, NS_PER_S);
    uint64_t size = engine->totals.size;
    child.after = &parent;
    child.n_after = 1;
    set_store_failing(true);
    submit(PB__JOB__KIND_EXEC, &child);
    run_until_idle();
    set_store_failing(false);
    ck_assert_uint_eq(engine->totals.states[STATE(SKIPPED) - LIVE_STATES], 0);
    ck_assert_uint_eq(engine->totals.size, size);
}

int main(void) {
    return run_on_engine(CASE_OF("same pass", a_run_keeps_its_spec_when_its_schedule_is_replaced,
                                 a_retry_brings_back_a_dependent_that_was_just_skipped,
                                 a_plan_has_its_last_report_back_before_it_runs_again,
                                 a_message_that_is_cancelled_at_once_still_replaces,
                                 a_refused_job_leaves_the_totals));
}
