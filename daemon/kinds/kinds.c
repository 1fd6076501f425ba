#include "kinds/kinds.h"

#include "kinds/time/timer.h"

static const Kind *const kinds[] = {
    /* Time and order */
    [PB__JOB__KIND_TIMER] = &timer_kind,
    [PB__JOB__KIND_FRAME] = &frame_kind,
    [PB__JOB__KIND_CANCEL] = &cancel_kind,
    [PB__JOB__KIND_IMMEDIATE] = &immediate_kind,
    [PB__JOB__KIND_TICK] = &tick_kind,
    [PB__JOB__KIND_MICROTASK] = &microtask_kind,
    [PB__JOB__KIND_IDLE] = &idle_kind,
    [PB__JOB__KIND_PREPARE] = &prepare_kind,

    /* Files */
    [PB__JOB__KIND_READ] = &read_kind,
    [PB__JOB__KIND_WRITE] = &write_kind,
    [PB__JOB__KIND_STAT] = &stat_kind,
    [PB__JOB__KIND_WATCH] = &watch_kind,

    /* Sockets and descriptors */
    [PB__JOB__KIND_CONNECT] = &connect_kind,
    [PB__JOB__KIND_LISTEN] = &listen_kind,
    [PB__JOB__KIND_ACCEPT] = &accept_kind,
    [PB__JOB__KIND_STEER] = &socket_operation_kind,
    [PB__JOB__KIND_READY] = &ready_kind,

    /* Other processes */
    [PB__JOB__KIND_PID] = &pid_kind,
    [PB__JOB__KIND_SIGNAL] = &signal_kind,
    [PB__JOB__KIND_ON] = &on_kind,
    [PB__JOB__KIND_EMIT] = &emit_kind,

    /* Stored jobs */
    [PB__JOB__KIND_EXEC] = &exec_kind,
    [PB__JOB__KIND_DETACH] = &detach_kind,
    [PB__JOB__KIND_HISTORY] = &history_kind,
    [PB__JOB__KIND_AWAIT] = &await_kind,
    [PB__JOB__KIND_MANAGE] = &manage_kind,
    [PB__JOB__KIND_LIST_JOBS] = &listing_kind,
    [PB__JOB__KIND_QUEUE] = &queue_kind,
    [PB__JOB__KIND_EDIT] = &edit_kind,
    [PB__JOB__KIND_APPLY] = &apply_kind,

    /* Messages */
    [PB__JOB__KIND_PUT] = &put_kind,
    [PB__JOB__KIND_WORK] = &work_kind,
    [PB__JOB__KIND_BACKUP] = &backup_kind,
    [PB__JOB__KIND_SETTLE] = &settle_kind,

    /* Looking on */
    [PB__JOB__KIND_OBSERVE] = &observe_kind,
    [PB__JOB__KIND_TRACE] = &trace_kind,
};

const Kind *kind_of(const Pb__Job *spec) {
    if (spec->kind_case == PB__JOB__KIND_TIMER && timer_is_calendar(spec->timer))
        return &calendar_timer_kind;
    return spec->kind_case < ARRAY_SIZE(kinds) ? kinds[spec->kind_case] : NULL;
}
