#include "tests/unit/engine_fixture.h"

START_TEST(adds_share_a_commit_and_are_answered_after_it) {
    Pb__Exec exec = command_in("");
    const TestCall *first = submit(PB__JOB__KIND_EXEC, &exec);
    const TestCall *second = submit(PB__JOB__KIND_EXEC, &exec);
    uint64_t transactions = engine->transactions;

    pass();
    ck_assert_uint_eq(engine->transactions, transactions + 1);
    ck_assert_uint_eq(first->answers, 1);
    ck_assert_uint_eq(second->answers, 1);
    ck_assert(live_command(1)->job.stored && live_command(1)->intent_stored);
    ck_assert_int_eq(live_command(1)->job.state, STATE(QUEUED));

    pass();
    ck_assert_int_eq(live_command(1)->job.state, STATE(RUNNING));
    ck_assert_uint_eq(answer_of(first)->job, 1);
    ck_assert_uint_eq(answer_of(second)->job, 2);
}

START_TEST(a_failed_commit_undoes_an_add_but_not_a_cancel) {
    Pb__Exec exec = command_in("held");

    pause_queue("held");
    add(exec);
    set_store_failing(true);
    const TestCall *refused = submit(PB__JOB__KIND_EXEC, &exec);
    submit_manage(ACTION(CANCEL), "1");
    run_until_idle();
    ck_assert_uint_eq(refused->answers, 1);
    ck_assert_int_eq(refused->call.error, ESTALE);
    ck_assert_uint_eq(engine->live_jobs, 0);

    set_store_failing(false);
    expire(&engine->commit_later);
    reopen();
    ASSERT_STATES("1:cancelled");
}

START_TEST(a_wait_is_answered_when_its_job_ends) {
    Pb__Await await = PB__AWAIT__INIT;

    add(command_in(""));
    await.target_case = PB__AWAIT__TARGET_JOB;
    await.job = "1";
    const TestCall *wait = submit(PB__JOB__KIND_AWAIT, &await);
    run_until_idle();
    ck_assert_uint_eq(wait->answers, 0);

    finish(1, 3, NS_PER_S);
    ck_assert_int_eq(answer_of(wait)->records[0]->exit_code, 3);
    ck_assert_ptr_null(stored_find(engine, 1));
}

START_TEST(a_failure_skips_dependents_and_a_retry_brings_them_back) {
    add(command_in(""));
    add_after("1");
    add_after("2");
    ASSERT_STATES("1:running 2:waiting 3:waiting");

    finish(1, 1, NS_PER_S);
    ASSERT_STATES("1:failed 2:skipped 3:skipped");
    ck_assert_str_eq(show("3")->reason, "job 2 did not end ok");

    ck_assert_uint_eq(answer_of(submit_manage(ACTION(RETRY), "1"))->changed, 3);
    ASSERT_STATES("1:running 2:waiting 3:waiting");
    finish(1, 0, NS_PER_S);
    ASSERT_STATES("1:ok 2:running 3:waiting");
}

static void fail_and_back_off(uint64_t ran_ns, uint64_t delay) {
    uint64_t before = time_of_day();

    finish(1, 1, ran_ns);
    uint64_t after = time_of_day();
    const Pb__Record *record = show("1");
    ck_assert_int_eq(record->state, STATE(WAITING));
    ck_assert_uint_ge(record->next_at, before + delay);
    ck_assert_uint_le(record->next_at, after + delay);
    expire(&live_command(1)->backoff);
}

START_TEST(a_back_off_doubles_until_a_healthy_run) {
    const uint64_t backoff = 300 * NS_PER_S;
    Pb__Exec exec = command_in("");

    exec.retry = 5;
    exec.has_backoff_case = PB__EXEC__HAS_BACKOFF_BACKOFF_NS;
    exec.backoff_ns = backoff;
    add(exec);
    fail_and_back_off(NS_PER_S, backoff);
    fail_and_back_off(NS_PER_S, 2 * backoff);
    fail_and_back_off(LIMIT_HEALTHY_RUN - 1, 4 * backoff);
    fail_and_back_off(LIMIT_HEALTHY_RUN, backoff);
    fail_and_back_off(NS_PER_S, 2 * backoff);

    finish(1, 1, NS_PER_S);
    ASSERT_STATES("1:failed");
    ck_assert_uint_eq(show("1")->attempt, 6);
}

START_TEST(a_schedule_is_stored_once_its_trigger_listens) {
    Pb__Exec exec = schedule_in("");
    const TestCall *made = submit(PB__JOB__KIND_EXEC, &exec);

    run_until_idle();
    const Order *arm = take_order(ORDER_ARM, 1);
    ck_assert(arm->details->repeats && bytes_equal(arm->details->frames, exec.trigger));
    ck_assert(!stored_find(engine, 1)->stored);
    ck_assert_uint_eq(made->answers, 0);

    submit_report(arm, NULL);
    ck_assert_uint_eq(answer_of(made)->job, 1);
    ck_assert(stored_find(engine, 1)->stored);
}

START_TEST(firings_add_runs_until_the_last) {
    const Order *arm = add_schedule(schedule_in(""));

    submit_report(arm, &(Firing){0});
    run_until_idle();
    submit_report(arm, &(Firing){0});
    ASSERT_STATES("1:running 2:running");
    ck_assert_uint_eq(show("1")->skipped, 1);

    finish(2, 0, NS_PER_S);
    ASSERT_STATES("1:waiting 2:ok");
    submit_report(arm, &(Firing){.last = true});
    run_until_idle();
    take_order(ORDER_DISARM, 1);
    finish(3, 0, NS_PER_S);
    ASSERT_STATES("1:ok 2:ok 3:ok");
    ck_assert_uint_eq(order_count, orders_taken);
}

START_TEST(a_firing_of_a_disarmed_trigger_is_ignored) {
    const Order *former = add_schedule(schedule_in(""));

    answer_of(submit_manage(ACTION(CANCEL), "1"));
    take_order(ORDER_DISARM, 1);
    const TestCall *retry = submit_manage(ACTION(RETRY), "1");
    submit_report(former, &(Firing){0});
    run_until_idle();
    submit_report(take_order(ORDER_ARM, 1), NULL);
    answer_of(retry);
    ASSERT_STATES("1:waiting");
}

START_TEST(a_filter_cancels_retries_and_removes_only_what_matches) {
    pause_queue("a");
    pause_queue("b");
    add(command_in("a"));
    add(command_in("b"));
    add(command_in("a"));

    ck_assert_uint_eq(answer_of(submit_filter(ACTION(CANCEL), "a", STATE(QUEUED)))->changed, 2);
    ASSERT_STATES("1:cancelled 2:queued 3:cancelled");
    ck_assert_uint_eq(answer_of(submit_filter(ACTION(RETRY), "", STATE(FAILED)))->changed, 0);
    ck_assert_uint_eq(answer_of(submit_filter(ACTION(RETRY), "", STATE(CANCELLED)))->changed, 2);
    ASSERT_STATES("1:queued 2:queued 3:queued");

    answer_of(submit_filter(ACTION(CANCEL), "", STATE(QUEUED)));
    ck_assert_uint_eq(answer_of(submit_filter(ACTION(REMOVE), "a", STATE(CANCELLED)))->changed, 2);
    ASSERT_STATES("2:cancelled");
}

START_TEST(a_reopened_engine_has_the_same_jobs) {
    const char *all = "1:failed 2:skipped 3:queued 4:waiting 5:waiting";
    Pb__Exec named = command_in("held");

    pause_queue("held");
    add(command_in(""));
    add_after("1");
    finish(1, 7, NS_PER_S);
    named.name = "third";
    add(named);
    add_after("third");
    add_schedule(schedule_in(""));
    ASSERT_STATES(all);

    reopen();
    ASSERT_STATES(all);
    ck_assert_int_eq(show("1")->exit_code, 7);
    ck_assert_str_eq(show("third")->reason, "the queue is paused");
    ck_assert_str_eq(show("4")->reason, "after job 3");
    const PlanStep *resumed = buffer_data(&take_order(ORDER_ARM, 5)->details->steps);
    ck_assert_uint_eq(resumed->checkpoint.deadline_at, TRIGGER_DEADLINE);
    ck_assert_uint_eq(add(command_in("held")), 6);
}

int main(void) {
    return run_on_engine(CASE_OF(
        "commands", adds_share_a_commit_and_are_answered_after_it,
        a_failed_commit_undoes_an_add_but_not_a_cancel, a_wait_is_answered_when_its_job_ends,
        a_failure_skips_dependents_and_a_retry_brings_them_back,
        a_back_off_doubles_until_a_healthy_run, a_schedule_is_stored_once_its_trigger_listens,
        firings_add_runs_until_the_last, a_firing_of_a_disarmed_trigger_is_ignored,
        a_filter_cancels_retries_and_removes_only_what_matches,
        a_reopened_engine_has_the_same_jobs));
}
