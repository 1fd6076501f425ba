#include "loop/lane.h"

#include <errno.h>

enum {
    TURN_BUDGET = 1024, /* callbacks before other lanes get a turn, unless its time is up first */
    CLOCK_STRIDE = 64,  /* callbacks between two looks at that */
    POLL_BUDGET = 256,  /* results in one poll phase, so that I/O cannot starve timers */
};

_Static_assert(PHASE_CLOSE + 1 == LOOP_PHASES, "each phase has its time");

static void take(Lane *lane, Queue queue) {
    list_splice(&lane->running, &lane->queues[queue]);
}

static void take_some(Lane *lane, Queue queue, unsigned most) {
    for (Task *task; most > 0 && (task = LIST_POP(&lane->queues[queue], Task, link)); most--)
        list_append(&lane->running, &task->link);
}

static bool expire_own_timers(Lane *lane) {
    if (lane->overdue && wheel_may_have_timers(lane->overdue)) {
        if (!wheel_expire(lane->overdue, NEVER, LANE_TIMERS_AT_ONCE))
            return false;
        wheel_init(lane->overdue);
    }
    if (!wheel_may_have_timers(lane->wheel))
        return true;
    uint64_t now = clock_now();
    return wheel_expire(lane->wheel, MIN(now, lane->horizon), LANE_TIMERS_AT_ONCE);
}

/* False if more are due than one turn may take. */
static bool queue_due_timers(Lane *lane) {
    if (lane->wheel)
        lane->alarmed = !expire_own_timers(lane);
    else
        loop_expire_timers(lane->loop);
    return !lane->alarmed;
}

static void on_alarm(Task *task) {
    Lane *lane = CONTAINER_OF(task, Lane, alarm.task);
    lane->alarmed = true;
    lane_wake(lane);
}

static void set_alarm(Lane *lane) {
    uint64_t earliest = lane->overdue ? wheel_earliest(lane->overdue) : NEVER;

    if (earliest == NEVER)
        earliest = wheel_earliest(lane->wheel);
    if (earliest == NEVER)
        timer_stop(&lane->alarm);
    else if (earliest != lane->alarm.deadline || !task_queued(&lane->alarm.task))
        loop_start_timer(lane->loop, &lane->alarm, earliest);
}

/* Rule 1: a phase runs what was queued when it began. */
static void begin_phase(Lane *lane) {
    switch (lane->phase) {
    case PHASE_TIMERS:
        take(lane, QUEUE_TIMERS);
        break;
    case PHASE_PENDING:
        take(lane, QUEUE_PENDING);
        break;
    case PHASE_PREPARE:
        take(lane, QUEUE_IDLE);
        take(lane, QUEUE_PREPARE);
        break;
    case PHASE_POLL:
        take_some(lane, QUEUE_POLL, POLL_BUDGET);
        list_splice(&lane->queues[QUEUE_PENDING], &lane->queues[QUEUE_FAILED]);
        break;
    case PHASE_CHECK:
        take(lane, QUEUE_CHECK);
        take(lane, QUEUE_FRAME);
        break;
    case PHASE_CLOSE:
        take(lane, QUEUE_CLOSE);
        break;
    }
    lane->in_phase = true;
}

static void end_phase(Lane *lane) {
    lane->in_phase = false;
    if (lane->phase == PHASE_CLOSE) {
        lane->phase = PHASE_TIMERS;
        lane->iteration++;
    } else {
        lane->phase++;
    }
}

/* Rule 2: ticks and microtasks go before the phase's next callback, or else after its last. */
static List *next_callbacks(Lane *lane) {
    if (lane->drain_by_phase && !list_empty(&lane->running))
        return &lane->running;
    List *queue = drain_next(&lane->drain);
    return list_empty(queue) ? &lane->running : queue;
}

static void tell_tracers(const Lane *lane, LaneSpan what) {
    LIST_EACH(Tracer, tracer, &lane->loop->tracers, link)
        tracer->saw(tracer, lane, what);
}

void lane_trace_wait(Lane *lane) {
    lane->began = lane->ended;
    lane->ended = clock_now();
    tell_tracers(lane, LANE_WAITED);
}

static bool awaits_setups(const Lane *lane) {
    return lane->holds & LANE_HOLD_FOR_SETUP;
}

/* Whether none is left. */
static bool run_callbacks(Lane *lane, List *queue) {
    lane->began = clock_now();
    while (!list_empty(queue) && lane->budget > 0 && !lane->holds) {
        lane->budget--;
        lane_call(lane, LIST_POP(queue, Task, link));
        if (awaits_setups(lane))
            break; /* what comes next is known only when its held jobs have started */
        queue = next_callbacks(lane);
        if (queue == &lane->running && lane->budget % CLOCK_STRIDE == 0 &&
            clock_now() > lane->began + TIME_SLICE)
            lane_yield(lane);
    }
    lane->ended = clock_now();
    lane->loop->phase_times[lane->phase] += lane->ended - lane->began;
    tell_tracers(lane, LANE_RAN);
    return list_empty(queue) && !awaits_setups(lane);
}

/* Whether it ran to its end. */
static bool run_phase(Lane *lane) {
    List *queue = next_callbacks(lane);

    if (!list_empty(queue) && (lane->budget == 0 || !run_callbacks(lane, queue)))
        return false;
    lane->hooks->phase_done(lane);
    return !lane->holds && drain_empty(&lane->drain);
}

static bool has_work(const Lane *lane) {
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (!list_empty(&lane->queues[queue]))
            return true;
    return lane->in_phase;
}

/* A lane rests before poll, and passes it once in a turn: the kernel is asked between turns. */
static void run_turn(Task *turn) {
    Lane *lane = CONTAINER_OF(turn, Lane, turn);
    bool polled = false;

    lane->turning = true;
    lane->budget = TURN_BUDGET;
    while (!lane->holds) {
        if (!lane->in_phase && lane->phase == PHASE_POLL) {
            if (polled || (lane->alarmed && !queue_due_timers(lane)) || !has_work(lane))
                break;
            polled = true;
        }
        if (!lane->in_phase && lane->phase == PHASE_TIMERS && !queue_due_timers(lane))
            break;
        if (!lane->in_phase)
            begin_phase(lane);
        if (!run_phase(lane))
            break;
        end_phase(lane);
    }
    lane->turning = false;

    if (lane->alarmed || has_work(lane))
        lane_wake(lane);
    if (lane->wheel && !lane->alarmed)
        set_alarm(lane);
    lane->hooks->turn_done(lane);
}

void lane_init(Lane *lane, Loop *loop, const LaneHooks *hooks) {
    *lane =
        (Lane){.loop = loop, .hooks = hooks, .horizon = NEVER, .iteration = 1, .phase = PHASE_POLL};
    task_init(&lane->turn, run_turn);
    task_init(&lane->alarm.task, on_alarm);
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        list_init(&lane->queues[queue]);
    list_init(&lane->running);
    drain_init(&lane->drain);
}

int lane_add_wheel(Lane *lane) {
    lane->wheel = malloc(sizeof(*lane->wheel));
    if (!lane->wheel)
        return -ENOMEM;
    wheel_init(lane->wheel);
    return 0;
}

Wheel *lane_overdue_wheel(Lane *lane) {
    if (lane->overdue)
        return lane->overdue;
    lane->overdue = malloc(sizeof(*lane->overdue));
    if (!lane->overdue)
        return lane->wheel;
    wheel_init(lane->overdue);
    return lane->overdue;
}

void lane_stop(Lane *lane) {
    lane_hold(lane, ~0U);
    timer_stop(&lane->alarm);
    task_stop(&lane->turn);
}

void lane_destroy(Lane *lane) {
    for (Queue queue = 0; queue < QUEUE_COUNT; queue++)
        take(lane, queue);
    list_splice(&lane->running, &lane->drain.ticks);
    list_splice(&lane->running, &lane->drain.microtasks);
    task_run_all(&lane->running);
    free(lane->wheel);
    free(lane->overdue);
    lane->wheel = lane->overdue = NULL;
}
