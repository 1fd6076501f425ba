/* Every kind of job. docs/internals/adding-a-kind.md says how to add one. */
#pragma once

#include "job/kind.h"

extern const Kind timer_kind, stored_timer_kind, calendar_timer_kind, frame_kind, cancel_kind;
extern const Kind immediate_kind, tick_kind, microtask_kind, idle_kind, prepare_kind;
extern const Kind read_kind, write_kind, stat_kind, watch_kind;
extern const Kind connect_kind, listen_kind, accept_kind, socket_operation_kind, ready_kind;
extern const Kind pid_kind, signal_kind, on_kind, emit_kind;
extern const Kind exec_kind, detach_kind, history_kind, await_kind, manage_kind, listing_kind;
extern const Kind queue_kind, edit_kind, apply_kind, put_kind, work_kind, settle_kind, backup_kind;
extern const Kind observe_kind, trace_kind;

/* NULL if the description has no kind that this daemon knows. */
const Kind *kind_of(const Pb__Job *spec);
