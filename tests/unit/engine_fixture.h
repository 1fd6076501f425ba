/* An engine with no thread and no keeper. The test plays the loop, the keeper and the timers. */
#pragma once

#include <fcntl.h>
#include <inttypes.h>

#include "engine/commands/command.h"
#include "engine/commands/results.h"
#include "engine/pass.h"
#include "proto/limits.h"
#include "state/folder.h"
#include "state/host.h"
#include "store/vfs.h"
#include "tests/unit/scratch.h"

#define STATE(name) PB__STATE__STATE_##name
#define ACTION(name) PB__ACTION__ACTION_##name
#define TRIGGER_DEADLINE 12345 /* in each checkpoint that a test reports */

/* A closed engine keeps its memory, so each has a place of its own. */
static Engine engines[2], *engine;

typedef struct TestCall {
    Call call;
    unsigned answers;
} TestCall;

static TestCall calls[128];
static size_t call_count;

/* All that has reached the loop. */
static Order *orders[16];
static size_t order_count, orders_taken;

/* ---- Steps ---- */

static inline void count_answer(Task *task) {
    CONTAINER_OF(task, TestCall, call.request.done)->answers++;
}

static inline void ignore(Task *task) {
}

static inline void pass(void) {
    List mail = LIST_INIT(mail);

    engine_pass(engine, &mail);
    for (Task *task; (task = LIST_POP(&mail, Task, link));) {
        if (task->run) {
            task->run(task);
        } else {
            ck_assert_uint_lt(order_count, ARRAY_SIZE(orders));
            orders[order_count++] = CONTAINER_OF(task, Order, task);
        }
    }
}

static inline void run_until_idle(void) {
    do
        pass();
    while (task_queued(&engine->pass));
}

static inline void expire(Timer *timer) {
    ck_assert(task_queued(&timer->task));
    timer_stop(timer);
    timer->task.run(&timer->task);
    run_until_idle();
}

static inline const Order *take_order(OrderType type, uint64_t job) {
    ck_assert_uint_lt(orders_taken, order_count);
    const Order *order = orders[orders_taken++];
    ck_assert_int_eq(order->type, type);
    ck_assert_uint_eq(order->job, job);
    return order;
}

/* ---- Calls. Those that `submit` wait for the next pass. ---- */

static inline void submit_request(Request *request) {
    list_append(&engine->requests, &request->done.link);
}

static inline TestCall *submit(Pb__Job__KindCase kind, void *body) {
    static Pb__Caller caller = PB__CALLER__INIT;
    static Arena specs;
    Pb__Job job = PB__JOB__INIT;

    ck_assert_uint_lt(call_count, ARRAY_SIZE(calls));
    TestCall *made = &calls[call_count++];
    caller.directory = bytes_of_string("/");
    job.kind_case = kind;
    job.exec = body; /* all kinds share a union of pointers */
    made->call = (Call){.request = {.type = REQUEST_CALL, .done.run = count_answer},
                        .number = call_count,
                        .caller = &caller};
    ck_assert_int_eq(message_unpack(message_pack(&job.base, &specs), &pb__job__descriptor, &specs,
                                    &made->call.spec),
                     0);
    submit_request(&made->call.request);
    return made;
}

/* It must succeed, and come back once. */
static inline const Pb__Event *answer_of(const TestCall *made) {
    run_until_idle();
    ck_assert_uint_eq(made->answers, 1);
    ck_assert_msg(!made->call.error, "%s", made->call.message);
    return &made->call.event;
}

static inline Pb__Exec command_in(char *queue) {
    static ProtobufCBinaryData program = {.data = (uint8_t *)"true", .len = 4};
    Pb__Exec exec = PB__EXEC__INIT;

    exec.argv = &program;
    exec.n_argv = 1;
    exec.queue = queue;
    exec.detach = true;
    return exec;
}

static inline uint64_t add(Pb__Exec exec) {
    return answer_of(submit(PB__JOB__KIND_EXEC, &exec))->job;
}

static inline uint64_t add_after(char *parent) {
    Pb__Exec exec = command_in("");
    exec.after = &parent;
    exec.n_after = 1;
    return add(exec);
}

static inline void pause_queue(char *name) {
    Pb__QueueChange change = PB__QUEUE_CHANGE__INIT;
    change.name = name;
    change.has_paused_case = PB__QUEUE_CHANGE__HAS_PAUSED_PAUSED;
    change.paused = true;
    answer_of(submit(PB__JOB__KIND_QUEUE, &change));
}

static inline TestCall *submit_manage(Pb__Action action, char *job) {
    Pb__Manage manage = PB__MANAGE__INIT;
    manage.action = action;
    manage.jobs = &job;
    manage.n_jobs = 1;
    return submit(PB__JOB__KIND_MANAGE, &manage);
}

static inline TestCall *submit_filter(Pb__Action action, char *queue, Pb__State state) {
    Pb__Manage manage = PB__MANAGE__INIT;
    Pb__Listing filter = PB__LISTING__INIT;

    filter.queue = queue;
    filter.states = &state;
    filter.n_states = 1;
    manage.action = action;
    manage.filter = &filter;
    return submit(PB__JOB__KIND_MANAGE, &manage);
}

static inline const Pb__Record *show(char *job) {
    return answer_of(submit_manage(ACTION(SHOW), job))->records[0];
}

/* Every job and run, as in "1:ok 2:queued". */
static inline const char *states(void) {
    static const char *const names[] = {"waiting", "queued",    "running", "ok",         "failed",
                                        "timeout", "cancelled", "skipped", "interrupted"};
    static char text[512];
    Pb__Listing listing = PB__LISTING__INIT;
    char *end = text;

    listing.runs = true;
    const Pb__Event *event = answer_of(submit(PB__JOB__KIND_LIST_JOBS, &listing));
    ck_assert_uint_le(event->n_records, 16);
    *end = '\0';
    for (size_t i = 0; i < event->n_records; i++)
        end += sprintf(end, "%s%" PRIu64 ":%s", i ? " " : "", event->records[i]->id,
                       names[event->records[i]->state]);
    return text;
}

#define ASSERT_STATES(expected) ck_assert_str_eq(states(), expected)

static inline Pb__Put put_of(char *queue, ProtobufCBinaryData *messages, size_t count) {
    Pb__Put put = PB__PUT__INIT;
    put.queue = queue;
    put.messages = messages;
    put.n_messages = count;
    return put;
}

/* ---- Triggers ---- */

static inline Pb__Exec schedule_in(char *queue) {
    static Buffer frame;
    Pb__Exec exec = command_in(queue);
    Pb__Timer timer = PB__TIMER__INIT;
    Pb__Job trigger = PB__JOB__INIT;

    timer.when_case = PB__TIMER__WHEN_EVERY_NS;
    timer.every_ns = NS_PER_S;
    trigger.kind_case = PB__JOB__KIND_TIMER;
    trigger.timer = &timer;
    if (buffer_size(&frame) == 0)
        ck_assert_int_eq(frame_put(&frame, &trigger.base), 0);
    exec.trigger = bytes_of_buffer(&frame);
    exec.repeats = true;
    return exec;
}

/* With no firing, it says only that the trigger listens. One can be on its way at a time. */
static inline void submit_report(const Order *arm, const Firing *firing) {
    static TriggerReport report;

    buffer_free(&report.firings);
    report = (TriggerReport){.request = {.type = REQUEST_TRIGGER, .done.run = ignore},
                             .job = arm->job,
                             .serial = arm->details->serial,
                             .has_checkpoint = true,
                             .checkpoint = PB__CHECKPOINT__INIT};
    report.checkpoint.deadline_at = TRIGGER_DEADLINE;
    if (firing)
        ck_assert_int_eq(buffer_append(&report.firings, firing, sizeof(*firing)), 0);
    submit_request(&report.request);
}

/* Gives the order that armed it. */
static inline const Order *add_schedule(Pb__Exec exec) {
    const TestCall *made = submit(PB__JOB__KIND_EXEC, &exec);

    run_until_idle();
    const Order *arm = take_order(ORDER_ARM, engine->last_id);
    submit_report(arm, NULL);
    answer_of(made);
    return arm;
}

/* ---- The keeper ---- */

static inline Command *live_command(uint64_t id) {
    Command *command = as_command(stored_find_live(engine, id));
    ck_assert_ptr_nonnull(command);
    return command;
}

static inline void finish(uint64_t id, int exit_code, uint64_t ran_ns) {
    const Command *command = live_command(id);
    Pb__Attempt attempt = command_attempt(command);
    Pb__KeeperReply reply = PB__KEEPER_REPLY__INIT;
    Pb__Run run = PB__RUN__INIT;

    ck_assert_int_eq(command->job.state, STATE(RUNNING));
    run.attempt = &attempt;
    run.ending = PB__ENDING__ENDING_EXITED;
    run.exit_code = exit_code;
    run.ran_ns = ran_ns;
    reply.body_case = PB__KEEPER_REPLY__BODY_RUN;
    reply.run = &run;
    results_take_reply(engine, &reply);
    run_until_idle();
}

/* ---- Opening and closing ---- */

/* While it is set, the store refuses every transaction. */
static inline void set_store_failing(bool failing) {
    const char *from = failing ? HOST_FILE : "aside", *to = failing ? "aside" : HOST_FILE;
    ck_assert_int_eq(renameat(state_folder_fd(), from, state_folder_fd(), to), 0);
}

static inline void open_at(Engine *place) {
    static const Pb__ProcessSettings settings = PB__PROCESS_SETTINGS__INIT;
    EngineOptions options = {.state_folder = scratch,
                             .retention = {LIMIT_KEPT_AGE, LIMIT_KEPT_SIZE},
                             .checks_invariants = true};
    Fault fault;

    engine = place;
    ck_assert_msg(engine_open(engine, options, ignore, &fault) == 0, "%s", fault.message);

    /* A keeper seems ready, and none is started while this timer is pending. */
    engine->keeper.epoch = 1;
    engine->keeper.settings = &settings;
    loop_start_timer(&engine->loop, &engine->keeper.reconnect, clock_now() + NS_PER_S);
    run_until_idle();
}

/* It commits nothing first. No command may be running, or a keeper would be started. */
static inline void reopen(void) {
    ck_assert_uint_eq(engine->counts.running_commands, 0);
    engine_close(engine);
    open_at(&engines[1]);
}

static inline void engine_set_up(void) {
    Fault fault;

    scratch_make();
    ck_assert_int_eq(state_folder_set(open(scratch, O_DIRECTORY | O_CLOEXEC), scratch), 0);
    ck_assert_msg(host_claim(&fault) == 0 && vfs_open(&fault) == 0, "%s", fault.message);
    open_at(&engines[0]);
}

static inline void engine_tear_down(void) {
    engine_close(engine);
    vfs_close();
    scratch_remove();
}

static inline int run_on_engine(TCase *tcase) {
    tcase_add_checked_fixture(tcase, engine_set_up, engine_tear_down);
    return run_case(tcase);
}
