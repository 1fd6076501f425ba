/* The engine's thread, and the two mailboxes between it and the loop's. */
#include <err.h>
#include <poll.h>

#include "engine/mailbox.h"
#include "engine/pass.h"
#include "loop/time_slice.h"

#define THREAD_STACK MIB
#define ORDER_RETRY (10 * NS_PER_MS)

typedef struct EngineThread {
    Engine engine;
    pthread_t id;
    Mailbox to_engine, to_loop;
    EngineCounts counts; /* under the lock of `to_loop` */

    /* The loop's own. */
    Loop *loop;
    List submitted, arrived;
    Task hand_over;
    Timer deliver;
    Request close, exit;
} EngineThread;

static EngineThread *thread_of(Engine *engine) {
    return CONTAINER_OF(engine, EngineThread, engine);
}

/* ---- On the engine's thread ---- */

static void on_requests(Mailbox *mailbox) {
    Engine *engine = &CONTAINER_OF(mailbox, EngineThread, to_engine)->engine;

    mailbox_take(mailbox, &engine->requests);
    engine_wake(engine);
}

static void send_to_loop(EngineThread *thread, List *mail) {
    const Engine *engine = &thread->engine;

    pthread_mutex_lock(&thread->to_loop.lock);
    bool has_changed = memcmp(&thread->counts, &engine->counts, sizeof(engine->counts)) != 0;
    thread->counts = engine->counts;
    pthread_mutex_unlock(&thread->to_loop.lock);
    if (!list_empty(mail) || (has_changed && engine->options.on_counts))
        mailbox_send(&thread->to_loop, mail);
}

static void on_step(Task *task) {
    Engine *engine = CONTAINER_OF(task, Engine, pass);
    List mail = LIST_INIT(mail);

    engine_pass(engine, &mail);
    send_to_loop(thread_of(engine), &mail);
}

static void *serve(void *argument) {
    Engine *engine = argument;

    poll(&(struct pollfd){.fd = thread_of(engine)->to_engine.wake_up.fd, .events = POLLIN}, 1, -1);
    int r = loop_run(&engine->loop);
    if (r < 0)
        errx(EXIT_FAILURE, "cannot go on with the engine's loop: %s", strerror(-r));
    return NULL;
}

/* ---- On the loop's thread ---- */

/* Very many take several turns of the loop, so that they make no timer late. An order has no `run`.
 */
static void deliver(Task *task) {
    EngineThread *thread = CONTAINER_OF(task, EngineThread, deliver.task);
    const EngineOptions *options = &thread->engine.options;

    for (TimeSlice slice = {0}; !list_empty(&thread->arrived);) {
        if (!time_slice_step(&slice)) {
            loop_defer(thread->loop, task);
            return;
        }
        Task *next = LIST_POP(&thread->arrived, Task, link);
        if (next->run) {
            next->run(next);
        } else if (options->on_order(CONTAINER_OF(next, Order, task), options->context) < 0) {
            list_prepend(&thread->arrived, &next->link);
            loop_start_timer(thread->loop, &thread->deliver, clock_now() + ORDER_RETRY);
            return;
        }
    }
}

static void on_mail(Mailbox *mailbox) {
    EngineThread *thread = CONTAINER_OF(mailbox, EngineThread, to_loop);

    mailbox_take(mailbox, &thread->arrived);
    if (!task_queued(&thread->deliver.task))
        deliver(&thread->deliver.task);
    if (thread->engine.options.on_counts)
        loop_defer(thread->loop, thread->engine.options.on_counts);
}

static void hand_over(Task *task) {
    EngineThread *thread = CONTAINER_OF(task, EngineThread, hand_over);

    LIST_EACH(Request, request, &thread->submitted, done.link)
        request->handed_over = true;
    if (!list_empty(&thread->submitted))
        mailbox_send(&thread->to_engine, &thread->submitted);
}

void engine_submit(Engine *engine, Request *request) {
    EngineThread *thread = thread_of(engine);

    assert(request->done.run);
    request->handed_over = false;
    list_append(&thread->submitted, &request->done.link);
    loop_defer(thread->loop, &thread->hand_over);
}

bool engine_withdraw(Request *request) {
    if (request->handed_over)
        return false;
    task_stop(&request->done);
    return true;
}

EngineCounts engine_counts(Engine *engine) {
    EngineThread *thread = thread_of(engine);

    pthread_mutex_lock(&thread->to_loop.lock);
    EngineCounts counts = thread->counts;
    pthread_mutex_unlock(&thread->to_loop.lock);
    return counts;
}

/* ---- Starting and stopping ---- */

static void do_nothing(Task *task) {
}

static int create_thread(EngineThread *thread) {
    Engine *engine = &thread->engine;
    pthread_attr_t attributes;

    int r = mailbox_open(&thread->to_engine, &engine->loop, on_requests);
    if (r == 0)
        r = mailbox_open(&thread->to_loop, thread->loop, on_mail);
    if (r < 0)
        return r;
    list_splice(&thread->arrived, &engine->orders);
    thread->counts = engine->counts;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    r = -pthread_create(&thread->id, &attributes, serve, engine);
    pthread_attr_destroy(&attributes);
    return r;
}

static void close_all(EngineThread *thread) {
    mailbox_close(&thread->to_loop, thread->loop);
    mailbox_close(&thread->to_engine, &thread->engine.loop);
    engine_close(&thread->engine);
}

int engine_start(Loop *loop, EngineOptions options, Engine **ret, Fault *fault) {
    EngineThread *thread = calloc(1, sizeof(*thread));
    if (!thread)
        return out_of_memory(fault, "start the engine");

    *ret = &thread->engine;
    thread->loop = loop;
    list_init(&thread->submitted);
    list_init(&thread->arrived);
    task_init(&thread->hand_over, hand_over);
    task_init(&thread->deliver.task, deliver);
    thread->close = (Request){.type = REQUEST_CLOSE, .done.run = do_nothing};
    thread->exit = (Request){.type = REQUEST_EXIT, .done.run = do_nothing};

    int r = engine_open(&thread->engine, options, on_step, fault);
    if (r == 0 && (r = create_thread(thread)) < 0)
        fault_system(fault, -r, "cannot start the engine's thread");
    if (r < 0) {
        close_all(thread);
        return r;
    }

    /* The stored triggers listen before the first client is served. */
    do {
        task_stop(&thread->deliver.task);
        deliver(&thread->deliver.task);
    } while (!list_empty(&thread->arrived) && !thread->deliver.deadline);
    return 0;
}

void engine_run(Engine *engine) {
    List nothing = LIST_INIT(nothing);
    mailbox_send(&thread_of(engine)->to_engine, &nothing);
}

void engine_begin_stop(Engine *engine) {
    engine_submit(engine, &thread_of(engine)->close);
}

void engine_stop(Engine *engine) {
    EngineThread *thread = thread_of(engine);

    engine_submit(engine, &thread->exit);
    hand_over(&thread->hand_over);
    pthread_join(thread->id, NULL);

    mailbox_take(&thread->to_loop, &thread->arrived);
    for (Task *next; (next = LIST_POP(&thread->arrived, Task, link));) {
        if (next->run)
            next->run(next);
        else
            order_free(CONTAINER_OF(next, Order, task));
    }
    timer_stop(&thread->deliver);
    close_all(thread);
}
