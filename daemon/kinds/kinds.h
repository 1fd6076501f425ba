/* Every kind of job. docs/design.md says how to add one. */
#pragma once

#include "job/kind.h"

extern const Kind timer_kind, immediate_kind, tick_kind, microtask_kind, cancel_kind;
extern const Kind stored_timer_kind, calendar_timer_kind;
extern const Kind read_kind, write_kind, stat_kind;
extern const Kind watch_kind;
extern const Kind connect_kind, listen_kind, accept_kind, steer_kind;
extern const Kind ready_kind;
extern const Kind idle_kind, prepare_kind, frame_kind, pid_kind, signal_kind;
extern const Kind on_kind, emit_kind, observe_kind, trace_kind;
extern const Kind exec_kind, await_kind, manage_kind, listing_kind, queue_kind;
extern const Kind detach_kind, history_kind;
extern const Kind put_kind, work_kind, settle_kind;

/* NULL if the description has no kind that this daemon knows. */
const Kind *kind_of(const Pb__Job *spec);
