/* Each of the engine's allocations fails in turn. The linker sends them through the wrappers. */
#include <sys/wait.h>

#include "engine/queue.h"
#include "tests/unit/engine_fixture.h"

enum {
    NONE_FAILED = 42 /* the exit status of a trial that needed fewer allocations */
};

static unsigned allocations_left; /* until the one that fails */
static bool is_counting;

static bool fails(void) {
    return is_counting && allocations_left > 0 && --allocations_left == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
typeof(malloc) __real_malloc, __wrap_malloc;
typeof(calloc) __real_calloc, __wrap_calloc;
typeof(realloc) __real_realloc, __wrap_realloc;

void *__wrap_malloc(size_t size) {
    return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size) {
    return fails() ? NULL : __real_realloc(old, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

/* Check's own allocations must not count, so the fixture takes the answers afterwards. */
static void run_short_of_memory(void) {
    List mail = LIST_INIT(mail);

    is_counting = true;
    do
        engine_pass(engine, &mail);
    while (task_queued(&engine->pass));
    is_counting = false;
    list_splice(&engine->answers, &mail);
    run_until_idle();
}

static void fail_each_allocation(void (*trial)(void)) {
    for (unsigned number = 1;; number++) {
        int status;
        pid_t child = check_fork();
        if (child == 0) {
            engine_set_up();
            allocations_left = number;
            trial();
            engine_tear_down();
            _exit(allocations_left > 0 ? NONE_FAILED : 0);
        }
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        if (status == W_EXITCODE(NONE_FAILED, 0) && number > 1)
            return;
        ck_assert_msg(status == 0, "wrong when allocation %u fails: status %#x", number, status);
    }
}

/* ---- Trials ---- */

static void add_with_a_name_and_a_parent(void) {
    Pb__Exec exec = command_in("new");
    char *parent = "1";

    add(command_in(""));
    exec.name = "child";
    exec.after = &parent;
    exec.n_after = 1;
    const TestCall *made = submit(PB__JOB__KIND_EXEC, &exec);
    run_short_of_memory();
    ASSERT_STATES(made->call.error ? "1:running" : "1:running 2:waiting");
}

static void end_with_a_hook_and_a_mail(void) {
    Pb__Exec exec = command_in("");
    Pb__Run run = PB__RUN__INIT;

    exec.on_failure = bytes_of_string("true");
    exec.mail = "user";
    Command *command = live_command(add(exec));
    run.ending = PB__ENDING__ENDING_EXITED;
    run.exit_code = 1;
    is_counting = true;
    command_end_attempt(command, &run);
    is_counting = false;
    run_until_idle();
    ck_assert_uint_eq(engine->live_jobs, 2);
}

static Pb__QueueChange assigning(char *assign) {
    Pb__QueueChange change = PB__QUEUE_CHANGE__INIT;

    change.name = "devices";
    change.has_assign_case = PB__QUEUE_CHANGE__HAS_ASSIGN_ASSIGN;
    change.assign = assign;
    return change;
}

static void start_with_a_device(void) {
    Pb__QueueChange change = assigning("DEVICE=a");
    Pb__Exec exec = command_in("devices");

    answer_of(submit(PB__JOB__KIND_QUEUE, &change));
    submit(PB__JOB__KIND_EXEC, &exec);
    run_short_of_memory();
    JobQueue *queue = queue_find(engine, "devices");
    if (task_queued(&queue->next_start.task))
        expire(&queue->next_start);
    if (engine->store_fault.number)
        expire(&engine->commit_later);
    ck_assert_uint_eq(engine->counts.queued, 0);
}

static void pause_two_for_a_time(void) {
    Pb__Manage manage = PB__MANAGE__INIT;
    char *both[] = {"1", "2"};

    add(command_in(""));
    add(command_in(""));
    manage.action = ACTION(PAUSE);
    manage.jobs = both;
    manage.n_jobs = ARRAY_SIZE(both);
    manage.until_at = time_of_day() + 3600 * NS_PER_S;
    submit(PB__JOB__KIND_MANAGE, &manage);
    run_short_of_memory();
    for (size_t i = 0; i < ARRAY_SIZE(both); i++)
        ck_assert_uint_eq(show(both[i])->paused_until_at, manage.until_at);
}

/* Each job waits in a paused queue, and has the file's version as its priority. */
static void submit_file(int version, char *own_job, char *assign) {
    static const char *no_causes[2];
    Pb__QueueChange change = assigning(assign), *changes = &change;
    char *names[] = {"in both", own_job};
    Pb__Apply apply = PB__APPLY__INIT;
    AUTO_BUFFER Buffer frames = {0};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        Pb__Exec exec = command_in("held");
        Pb__Job job = PB__JOB__INIT;
        exec.name = names[i];
        exec.priority = version;
        job.kind_case = PB__JOB__KIND_EXEC;
        job.exec = &exec;
        ck_assert_int_eq(frame_put(&frames, &job.base), 0);
    }
    apply.jobs_file = bytes_of_string("/jobs.yaml");
    apply.jobs = bytes_of_buffer(&frames);
    apply.queues = &changes;
    apply.n_queues = 1;
    submit(PB__JOB__KIND_APPLY, &apply)->call.trigger_causes = no_causes;
}

static void apply_a_changed_file(void) {
    pause_queue("held");
    submit_file(1, "dropped", "DEVICE=a");
    run_until_idle();
    submit_file(2, "added", "DEVICE=a,b");
    run_short_of_memory();

    int version = show("in both")->priority;
    ck_assert_int_eq(queue_find(engine, "devices")->settings.limit, version);
    ck_assert_int_eq(show("dropped")->state, version == 1 ? STATE(QUEUED) : STATE(CANCELLED));
    ck_assert_uint_eq(engine->live_jobs, 2);
}

START_TEST(an_add_is_stored_or_refused) {
    fail_each_allocation(add_with_a_name_and_a_parent);
}

START_TEST(no_hook_is_lost_or_doubled) {
    fail_each_allocation(end_with_a_hook_and_a_mail);
}

START_TEST(a_queue_with_devices_goes_on) {
    fail_each_allocation(start_with_a_device);
}

START_TEST(a_pause_takes_all_its_jobs) {
    fail_each_allocation(pause_two_for_a_time);
}

START_TEST(a_file_is_applied_whole_or_not_at_all) {
    fail_each_allocation(apply_a_changed_file);
}

int main(void) {
    return RUN_TESTS("memory", an_add_is_stored_or_refused, no_hook_is_lost_or_doubled,
                     a_queue_with_devices_goes_on, a_pause_takes_all_its_jobs,
                     a_file_is_applied_whole_or_not_at_all);
}
