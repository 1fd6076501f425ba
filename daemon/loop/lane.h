/*
 * The six phases, as one client sees them.
 *
 * Each client has a lane: its own queues and its own place in the iteration. The loop feeds the
 * queues and gives each lane with work one turn at a time. A lane can stop between any two
 * callbacks and go on later, which is how order holds while a client runs its callbacks, and why
 * a slow client holds up nobody else.
 */
#pragma once

#include "common/drain.h"
#include "loop/loop.h"

typedef enum Phase {
    PHASE_TIMERS,
    PHASE_PENDING,
    PHASE_PREPARE,
    PHASE_POLL,
    PHASE_CHECK,
    PHASE_CLOSE,
} Phase;

typedef enum Queue {
    QUEUE_TIMERS,
    QUEUE_PENDING,
    QUEUE_IDLE,
    QUEUE_PREPARE,
    QUEUE_POLL,
    QUEUE_FAILED, /* seen by the next poll, and run in the pending phase after it */
    QUEUE_CHECK,
    QUEUE_FRAME,
    QUEUE_CLOSE,
    QUEUE_COUNT,
} Queue;

enum {
    LANE_TIMERS_AT_ONCE = 2048,    /* that a turn sorts or queues */
    LANE_HOLD_FOR_SETUP = 1 << 16, /* see job/setup.h; the lower bits are the owner's */
};

typedef struct Lane Lane;

typedef struct LaneHooks {
    /* The phase has nothing left. The lane stays in it if this holds the lane or queues a tick. */
    void (*phase_done)(Lane *lane);
    /* The turn is over. This is the one hook that may destroy the lane. */
    void (*turn_done)(Lane *lane);
} LaneHooks;

typedef enum LaneSpan {
    LANE_RAN,    /* callbacks of one phase */
    LANE_WAITED, /* for its owner to run them */
} LaneSpan;

/* While among the loop's `tracers`, it hears what each lane did from `began` to `ended`. */
typedef struct Tracer {
    List link;
    void (*saw)(struct Tracer *tracer, const Lane *lane, LaneSpan what);
} Tracer;

struct Lane {
    Loop *loop;
    const LaneHooks *hooks;
    Task turn;
    List queues[QUEUE_COUNT];
    List running; /* what is left of the phase */
    Drain drain;
    Wheel *wheel;     /* its own, or NULL if its timers lie on the loop's */
    Wheel *overdue;   /* with that: for deadlines that it has already passed */
    uint64_t horizon; /* later timers wait, since a queued callback may start earlier ones */
    Timer alarm;      /* on the loop's, for the earliest on its own */
    bool alarmed;
    uint64_t iteration;
    uint64_t clock;        /* the current callback's reading, or 0 */
    uint64_t began, ended; /* its latest span */
    Phase phase;
    bool in_phase; /* or about to begin it */
    bool drain_by_phase;
    bool turning;
    unsigned budget; /* callbacks left in this turn */
    unsigned holds;  /* a bit for each of the owner's reasons to stand still */
};

void lane_init(Lane *lane, Loop *loop, const LaneHooks *hooks);

/*
 * Before its first timer, for a lane that may have many. Sorting them is then part of its turns,
 * and none is due before it looks. 0 or -ENOMEM.
 */
int lane_add_wheel(Lane *lane);

/* Few lanes need one, so it is made on first use. Without memory, this gives the usual wheel. */
Wheel *lane_overdue_wheel(Lane *lane);

/* It has no turn ever again. */
void lane_stop(Lane *lane);

/* Runs all that a stopped lane has queued, in any order, so that each task can free itself. */
void lane_destroy(Lane *lane);

void lane_trace_wait(Lane *lane);

/* The owner's callbacks, for which the lane has been held since it last ran, are done. */
static inline void lane_end_wait(Lane *lane) {
    if (!list_empty(&lane->loop->tracers))
        lane_trace_wait(lane);
}

static inline void lane_wake(Lane *lane) {
    if (!lane->turning && !lane->holds)
        loop_defer(lane->loop, &lane->turn);
}

static inline void lane_queue(Lane *lane, Queue queue, Task *task) {
    list_append(&lane->queues[queue], &task->link);
    lane_wake(lane);
}

/* For a timer whose task joins QUEUE_TIMERS. */
static inline void lane_start_timer(Lane *lane, Timer *timer, uint64_t deadline) {
    if (!lane->wheel) {
        loop_start_timer(lane->loop, timer, deadline);
        return;
    }
    if (deadline < lane->wheel->base)
        wheel_move(lane_overdue_wheel(lane), timer, deadline);
    else
        wheel_move(lane->wheel, timer, deadline);
    lane_wake(lane); /* to set its alarm */
}

static inline void lane_hold(Lane *lane, unsigned reason) {
    lane->holds |= reason;
}

static inline void lane_release(Lane *lane, unsigned reason) {
    lane->holds &= ~reason;
    lane_wake(lane);
}

/* Ends the turn after the current callback. */
static inline void lane_yield(Lane *lane) {
    lane->budget = 0;
}

/* Ends the turn, and makes the running task the phase's next callback once more. */
static inline void lane_retry(Lane *lane, Task *task) {
    list_prepend(&lane->running, &task->link);
    lane_yield(lane);
}

/* Runs a task as a callback of the current phase. */
static inline void lane_call(Lane *lane, Task *task) {
    lane->clock = 0;
    task->run(task);
}

/* Rule 4: all the delays of a plan's callback count from one reading of the clock. */
static inline uint64_t lane_now(Lane *lane) {
    if (!lane->clock)
        lane->clock = clock_now();
    return lane->clock;
}
