#include "engine/messages/bundle.h"
#include "tests/unit/engine_fixture.h"

enum {
    WORKER = 77,
    BUNDLE = 2, /* a bundle has the id of its last message */
};

static void put_two(void) {
    ProtobufCBinaryData data[] = {bytes_of_string("one"), bytes_of_string("two")};
    Pb__Put put = put_of("mail", data, ARRAY_SIZE(data));

    const Pb__Event *answer = answer_of(submit(PB__JOB__KIND_PUT, &put));
    ck_assert_uint_eq(answer->job, 1);
    ck_assert_uint_eq(answer->added, 2);
}

static TestCall *submit_work(void) {
    Pb__Work work = PB__WORK__INIT;
    work.queue = "mail";
    work.worker = WORKER;
    return submit(PB__JOB__KIND_WORK, &work);
}

/* Gives the lease. */
static uint64_t take_delivery(TestCall *work, uint64_t id, const char *data) {
    const Pb__Deliveries *deliveries = answer_of(work)->deliveries;

    ck_assert(work->call.more);
    ck_assert_ptr_nonnull(deliveries);
    ck_assert_uint_eq(deliveries->n_jobs, 1);
    ck_assert_uint_eq(deliveries->jobs[0], id);
    ck_assert_str_eq((char *)deliveries->data.data, data);
    work->answers = 0;
    submit_request(&work->call.request);
    return deliveries->leases[0];
}

/* False if it is refused. */
static bool complete(uint64_t id, uint64_t lease) {
    ProtobufCBinaryData result = bytes_of_string("done");
    Pb__Settle settle = PB__SETTLE__INIT;

    settle.worker = WORKER;
    settle.jobs = &id;
    settle.leases = &lease;
    settle.results = &result;
    settle.n_jobs = settle.n_leases = settle.n_results = 1;
    return answer_of(submit(PB__JOB__KIND_SETTLE, &settle))->n_refused == 0;
}

static bool data_is_in_memory(void) {
    const Bundle *bundle = (Bundle *)stored_find(engine, BUNDLE);
    return bundle && bundle->contents;
}

START_TEST(messages_are_leased_in_order_and_settled) {
    put_two();
    TestCall *work = submit_work();
    uint64_t lease = take_delivery(work, 1, "one");
    ASSERT_STATES("1:running 2:queued");

    ck_assert(!complete(1, lease + 1));
    ck_assert(complete(1, lease));
    ck_assert(complete(2, take_delivery(work, 2, "two")));
    ASSERT_STATES("1:ok 2:ok");
    ck_assert(bytes_equal(show("1")->result, bytes_of_string("done")));
}

START_TEST(data_is_in_memory_only_under_a_lease) {
    put_two();
    ck_assert(!data_is_in_memory());
    ck_assert(bytes_equal(show("2")->data, bytes_of_string("two")));
    ck_assert(!data_is_in_memory());

    TestCall *work = submit_work();
    uint64_t lease = take_delivery(work, 1, "one");
    ck_assert(data_is_in_memory());
    complete(1, lease);
    complete(2, take_delivery(work, 2, "two"));
    ck_assert_ptr_null(stored_find(engine, BUNDLE));
}

START_TEST(a_lease_is_not_sent_before_it_is_on_disk) {
    put_two();
    set_store_failing(true);
    TestCall *work = submit_work();
    ck_assert_ptr_null(answer_of(work)->deliveries);

    work->answers = 0;
    submit_request(&work->call.request);
    run_until_idle();
    ck_assert_uint_eq(work->answers, 0);
    set_store_failing(false);
    expire(&engine->commit_later);
    take_delivery(work, 1, "one");
}

START_TEST(a_lease_outlasts_a_reopening) {
    put_two();
    uint64_t lease = take_delivery(submit_work(), 1, "one");
    run_until_idle();

    reopen();
    ASSERT_STATES("1:running 2:queued");
    ck_assert(complete(1, lease));
    ASSERT_STATES("1:ok 2:queued");
}

START_TEST(a_filter_acts_on_single_messages) {
    put_two();
    answer_of(submit_manage(ACTION(CANCEL), "1"));
    ck_assert_uint_eq(answer_of(submit_filter(ACTION(RETRY), "", STATE(CANCELLED)))->changed, 1);
    ASSERT_STATES("1:queued 2:queued");

    answer_of(submit_manage(ACTION(CANCEL), "2"));
    ck_assert_uint_eq(answer_of(submit_filter(ACTION(REMOVE), "", STATE(CANCELLED)))->changed, 1);
    reopen();
    ASSERT_STATES("1:queued");
}

int main(void) {
    return run_on_engine(CASE_OF("messages", messages_are_leased_in_order_and_settled,
                                 data_is_in_memory_only_under_a_lease,
                                 a_lease_is_not_sent_before_it_is_on_disk,
                                 a_lease_outlasts_a_reopening, a_filter_acts_on_single_messages));
}
