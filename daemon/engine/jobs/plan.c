#include "engine/jobs/plan.h"

#include "engine/jobs/lifecycle.h"
#include "engine/order.h"

typedef struct StoredPlan {
    StoredJob job;
    PlanPosition position;
    Order *cancel; /* while it runs, until that is sent */

    PlanReport *report;  /* that is not yet on disk, */
    PlanPosition before; /* and the position that it follows */
} StoredPlan;

typedef struct StepCommand {
    uint64_t plan, step, command;
} StepCommand;

static StoredPlan *as_plan(const StoredJob *job) {
    assert(job->type == &plan_type);
    return (StoredPlan *)job;
}

uint64_t plan_event_bytes(const StoredJob *job) {
    return as_plan(job)->position.event_bytes;
}

/* ---- Starting and stopping ---- */

static int add_step(Buffer *steps, const Value *columns) {
    AUTO_ARENA Arena scratch = {0};
    const Pb__Checkpoint *checkpoint;

    int r = message_unpack(columns[1].bytes, &pb__checkpoint__descriptor, &scratch, &checkpoint);
    if (r < 0)
        return r;
    PlanStep step = {.id = columns[0].integer, .checkpoint = *checkpoint};
    step.checkpoint.base.n_unknown_fields = 0;
    if (columns[2].integer) {
        step.checkpoint.command = columns[2].integer;
        step.checkpoint.begun = true;
    }
    return buffer_append(steps, &step, sizeof(step));
}

static int describe_run(const StoredJob *job, OrderDetails *details, Fault *fault) {
    SpecBulk bulk;

    int r = spec_read_bulk(job->spec, &details->arena, &bulk, fault);
    if (r < 0)
        return r;
    details->caller = bulk.caller;
    details->frames = bulk.body;
    details->position = as_plan(job)->position;
    details->added_at = job->added_at;
    details->drain_by_phase = job->spec->job->detach->drain == PB__DRAIN__DRAIN_PHASE;
    details->cancelled = job->cancelling;

    Query query = STORE_QUERY(&stored_engine(job)->store, SQL_STEPS, INTEGER(job->id));
    while (r == 0 && query_next(&query))
        r = add_step(&details->steps, query.columns);
    return query_end(&query, r, fault);
}

/* It begins only once it is on disk, and then becomes runnable again. */
static void ready(StoredJob *job) {
    StoredPlan *plan = as_plan(job);
    Fault fault;

    if (!stored_is_saved(job) || stored_engine(job)->closing)
        return;
    Order *run = order_new(ORDER_RUN_PLAN, job->id);
    plan->cancel = order_new(ORDER_CANCEL_PLAN, job->id);
    int r = run && plan->cancel ? describe_run(job, run->details, &fault)
                                : out_of_memory(&fault, "start it");
    if (r != 0) {
        order_free(run);
        stored_explain(job, fault.message);
        stored_end(job, PB__STATE__STATE_FAILED);
        return;
    }
    if (!plan->position.begun)
        job->outcome.started_at = time_of_day();
    stored_set_state(job, PB__STATE__STATE_RUNNING);
    order_send(stored_engine(job), run);
}

static void change_state(StoredJob *job, Pb__State next) {
    EngineCounts *counts = &stored_engine(job)->counts;

    if (next == PB__STATE__STATE_RUNNING)
        counts->running_plans++;
    else if (job->state == PB__STATE__STATE_RUNNING)
        counts->running_plans--;
}

/* One that has begun still runs its `finally` lists, even after a restart. */
static bool stop(StoredJob *job) {
    StoredPlan *plan = as_plan(job);

    if (job->state == PB__STATE__STATE_RUNNING) {
        if (plan->cancel)
            order_send(stored_engine(job), plan->cancel);
        plan->cancel = NULL;
        return true;
    }
    if (!plan->position.begun)
        return false;
    ready(job);
    return true;
}

static void ended(StoredJob *job) {
    StoredPlan *plan = as_plan(job);

    plan->position.begun = false;
    order_free(plan->cancel);
    plan->cancel = NULL;
}

/* ---- Reports ---- */

void plan_report(Engine *engine, PlanReport *report) {
    StoredJob *job = stored_find(engine, report->job);
    StoredPlan *plan = as_plan(job);

    assert(job->state == PB__STATE__STATE_RUNNING && !plan->report);
    plan->report = report;
    plan->before = plan->position;
    plan->position = report->position;
    job->log_size = MIN(plan->position.event_bytes, LIMIT_LOG);
    job->outcome.log_cut = plan->position.event_bytes > LIMIT_LOG;
    stored_save(job, SAVE_NOW);
    if (!state_has_ended(report->state))
        return;

    job->attempts++;
    job->outcome.ran_ns = MAX(time_of_day(), job->outcome.started_at) - job->outcome.started_at;
    job->outcome.exit_code = report->state == PB__STATE__STATE_OK ? 0 : 1;
    stored_explain(job, report->reason);
    stored_end(job, report->state);
}

static void return_report(StoredPlan *plan) {
    if (plan->report)
        order_return_report(stored_engine(&plan->job), plan->report);
    plan->report = NULL;
}

void plan_refuse_report(StoredJob *job) {
    StoredPlan *plan = as_plan(job);

    if (!plan->report)
        return;
    plan->report->was_refused = true;
    if (!stored_has_ended(job))
        plan->position = plan->before;
    return_report(plan);
}

int plan_note_command(Engine *engine, uint64_t plan, uint64_t step, uint64_t command) {
    return buffer_append(&engine->unsaved_steps, &(StepCommand){plan, step, command},
                         sizeof(StepCommand));
}

/* ---- The store ---- */

void plan_write_commands(Engine *engine) {
    const StepCommand *steps = buffer_data(&engine->unsaved_steps);

    for (size_t i = 0; i < buffer_size(&engine->unsaved_steps) / sizeof(*steps); i++)
        STORE_WRITE(&engine->store, SQL_SET_STEP_COMMAND, INTEGER(steps[i].plan),
                    INTEGER(steps[i].step), INTEGER(steps[i].command));
}

static void write_events(const StoredPlan *plan, Store *store) {
    ProtobufCBinaryData frames = bytes_of_buffer(&plan->report->events), event;
    uint64_t position = plan->before.event_bytes, seq = plan->before.events;
    Value id = INTEGER(plan->job.id);

    while (frames_split(&frames, &event)) {
        position += event.len;
        STORE_WRITE(store, SQL_PUT_EVENT, id, INTEGER(position), INTEGER(++seq), BLOB(event));
    }
    if (position > LIMIT_LOG)
        STORE_WRITE(store, SQL_DELETE_EVENTS, id, INTEGER(position - LIMIT_LOG));
}

static void write_steps(const StoredPlan *plan, Store *store) {
    const PlanStep *steps = buffer_data(&plan->report->steps);
    Value id = INTEGER(plan->job.id);

    for (size_t i = 0; i < buffer_size(&plan->report->steps) / sizeof(*steps); i++) {
        Value step = INTEGER(steps[i].id);
        if (steps[i].ended)
            STORE_WRITE(store, SQL_DELETE_STEPS, id, step, step);
        else
            STORE_WRITE(store, SQL_PUT_STEP, id, step,
                        store_pack(store, &steps[i].checkpoint.base));
    }
}

static void save(StoredJob *job, Pb__Progress *progress, Arena *arena) {
    const StoredPlan *plan = as_plan(job);
    Store *store = &stored_engine(job)->store;

    if (plan->report) {
        write_events(plan, store);
        write_steps(plan, store);
    }
    if (!plan->position.begun)
        STORE_WRITE(store, SQL_DELETE_STEPS, INTEGER(job->id), INTEGER(0), INTEGER(INT64_MAX));
    progress->begun = plan->position.begun;
    progress->last_step_id = plan->position.last_step_id;
    progress->iteration = plan->position.iteration;
    progress->uncaught = plan->position.uncaught;
    progress->events = plan->position.events;
    progress->event_bytes = plan->position.event_bytes;
}

static int load(StoredJob *job, const Pb__Progress *progress, ProtobufCBinaryData input) {
    as_plan(job)->position = (PlanPosition){
        .begun = progress->begun,
        .last_step_id = progress->last_step_id,
        .iteration = progress->iteration,
        .uncaught = progress->uncaught,
        .events = progress->events,
        .event_bytes = progress->event_bytes,
    };
    return 0;
}

static void committed(StoredJob *job) {
    return_report(as_plan(job));
    if (job->state == PB__STATE__STATE_WAITING)
        stored_mark_runnable(job);
}

static void describe(const StoredJob *job, Pb__Record *record, Fault *why, Arena *arena) {
    ProtobufCBinaryData title = bytes_copy(arena, job->spec->job->detach->title);

    record->argv = arena_copy(arena, &title, sizeof(title));
    record->n_argv = 1;
}

const JobType plan_type = {
    .name = "plan",
    .size = sizeof(StoredPlan),
    .end_must_be_saved = true,
    .ready = ready,
    .change_state = change_state,
    .stop = stop,
    .ended = ended,
    .load = load,
    .save = save,
    .committed = committed,
    .describe = describe,
};
