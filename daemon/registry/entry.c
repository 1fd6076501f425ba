#include <inttypes.h>

#include "registry/announce.h"
#include "registry/command.h"
#include "registry/messages/message.h"
#include "registry/registry.h"
#include "registry/schedule.h"
#include "registry/stored_plan.h"
#include "registry/trigger.h"

#define DEFAULT_BACKOFF NS_PER_S

const EntryType *entry_type_of(const Pb__Job *spec, bool is_run) {
    switch (spec->kind_case) {
    case PB__JOB__KIND_EXEC:
        return spec->exec->repeats && !is_run ? &schedule_type : &command_type;
    case PB__JOB__KIND_DETACH:
        return &plan_type;
    case PB__JOB__KIND_PUT:
        return &bundle_type;
    default:
        return NULL;
    }
}

void entry_unsettle(Entry *entry) {
    if (!list_linked(&entry->unsettled))
        list_append(&entry->registry->unsettled_entries, &entry->unsettled);
    registry_wake(entry->registry);
}

void entry_set_state(Entry *entry, Pb__State state) {
    uint64_t *counts = entry->queue->counts;
    counts[MIN(entry->progress.state, PB__STATE__STATE_OK)]--;
    counts[MIN(state, PB__STATE__STATE_OK)]++;
    entry->progress.state = state;
    if (!entry->bundle)
        entry_announce(entry);
}

/* ---- Dependencies ---- */

uint64_t edge_id(const Edge *edge) {
    return edge->message ? message_id(edge->message) : edge->parent->id;
}

static Pb__State edge_state(const Edge *edge) {
    return edge->message ? edge->message->standing.state : edge->parent->progress.state;
}

static unsigned *children_of_parent(const Edge *edge) {
    return edge->message ? &edge->message->children : &edge->parent->children;
}

static void add_edge(Entry *child, uint64_t parent_id, bool must_succeed) {
    Entry *parent = entry_by_id(child->registry, parent_id);
    Message *message = entry_message(parent, parent_id);
    if (!parent || (message && message->standing.removed))
        return; /* it has expired, so the child is being retried by hand */

    Edge *edge = &child->edges[child->edge_count++];
    *edge = (Edge){.parent = entry_hold(parent),
                   .child = child,
                   .message = message,
                   .must_succeed = must_succeed};
    ++*children_of_parent(edge);
    list_append(&parent->dependents, &edge->in_parent);
    edge->unmet = !state_has_ended(edge_state(edge));
    if (edge->unmet)
        child->unmet_edges++;
}

static int add_edges(Entry *entry) {
    const Pb__Job *spec = entry_spec(entry);
    size_t count = entry_parent_count(entry);

    if (count == 0 && !entry->progress.replaces)
        return 0;
    entry->edges = calloc(count + 1, sizeof(*entry->edges));
    if (!entry->edges)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        add_edge(entry, reference_id(spec_parent(spec, i)), i < spec->exec->n_after);
    if (entry->progress.replaces)
        add_edge(entry, entry->progress.replaces, false);
    return 0;
}

static void drop_last_edge(Entry *entry) {
    Edge *edge = &entry->edges[--entry->edge_count];

    if (edge->unmet)
        entry->unmet_edges--;
    list_remove(&edge->in_parent);
    --*children_of_parent(edge);
    entry_drop(edge->parent);
}

static void drop_edges(Entry *entry) {
    while (entry->edge_count > 0)
        drop_last_edge(entry);
    free(entry->edges);
    entry->edges = NULL;
}

static bool edge_is_broken(const Edge *edge) {
    return edge->must_succeed && state_has_ended(edge_state(edge)) &&
           edge_state(edge) != PB__STATE__STATE_OK;
}

/* The job that it replaces, until that has ended. Whatever replaces this one must wait as long. */
static Entry *live_predecessor(const Entry *entry) {
    uint64_t id = entry->progress.replaces;
    Entry *replaced = id ? entry_by_id(entry->registry, id) : NULL;
    return replaced && !entry_has_ended(replaced) ? replaced : NULL;
}

/* Once that has ended, so that it can be removed or expire. */
static void forget_predecessor(Entry *entry) {
    if (entry->edge_count > 0 &&
        edge_id(&entry->edges[entry->edge_count - 1]) == entry->progress.replaces)
        drop_last_edge(entry);
    entry->progress.replaces = 0;
}

bool entry_has_begun(const Entry *entry) {
    const Pb__Progress *progress = &entry->progress;

    if (entry_type(entry) == &schedule_type)
        return entry->trigger || progress->triggered || progress->checkpoint.len > 0;
    return progress->state == PB__STATE__STATE_RUNNING || progress->failures > 0;
}

void entry_tell_dependents(Entry *parent, const Message *message) {
    LIST_EACH(Edge, edge, &parent->dependents, in_parent) {
        Entry *child = edge->child;
        bool unmet = !state_has_ended(edge_state(edge));

        if (edge->message != message || edge->unmet == unmet)
            continue;
        edge->unmet = unmet;
        if (unmet) {
            child->unmet_edges++;
            if (child->progress.state == PB__STATE__STATE_QUEUED && !entry_has_begun(child)) {
                entry_wait(child);
                entry_save(child, SAVE_NOW);
            }
        } else if (--child->unmet_edges == 0 || edge_is_broken(edge) ||
                   child->progress.replaces == parent->id) {
            entry_unsettle(child);
        }
    }
}

/* Whether a parent did not end `ok`, and the entry has been skipped for it. */
static bool skip_if_broken(Entry *entry) {
    for (size_t i = 0; i < entry->edge_count; i++) {
        if (edge_is_broken(&entry->edges[i])) {
            Fault why;
            fault_set(&why, 0, "job %" PRIu64 " did not end ok", edge_id(&entry->edges[i]));
            entry_explain(entry, why.message);
            entry_end(entry, PB__STATE__STATE_SKIPPED);
            return true;
        }
    }
    return false;
}

/* ---- Moving on ---- */

static void on_time(Task *task) {
    Entry *entry = CONTAINER_OF(task, Entry, timer.task);
    entry->progress.not_before_at = 0;
    entry_unsettle(entry);
}

void entry_advance(Entry *entry) {
    if (entry->progress.state != PB__STATE__STATE_WAITING)
        return;
    if (trigger_starts_at_once(entry))
        trigger_start(entry);
    if (live_predecessor(entry))
        return;
    forget_predecessor(entry);
    if (entry->progress.cancelling && !entry->progress.begun) { /* a plan has its own way to end */
        entry_cancel(entry);
        return;
    }
    if (!entry_has_begun(entry) && (skip_if_broken(entry) || entry->unmet_edges > 0))
        return;
    if (run_must_wait(entry))
        return;
    if (trigger_is_awaited(entry)) {
        trigger_start(entry);
        return;
    }
    if (entry->progress.verdict && entry->run_count == 0) {
        entry_end(entry, entry->progress.verdict);
        return;
    }

    uint64_t now = entry->progress.not_before_at ? clock_read(CLOCK_REALTIME) : 0;
    if (entry->progress.not_before_at > now) {
        entry->timer.task.run = on_time;
        loop_start_timer(entry->registry->loop, &entry->timer,
                         clock_from_wall(entry->progress.not_before_at));
        return;
    }
    entry->progress.not_before_at = 0;
    entry_type(entry)->ready(entry);
}

uint64_t backoff_delay(const uint64_t *first, uint32_t failures) {
    uint64_t least = first ? *first : DEFAULT_BACKOFF, delay = least;
    while (--failures > 0 && delay > 0 && delay < LIMIT_BACKOFF)
        delay *= 2;
    return MIN(delay, MAX(least, LIMIT_BACKOFF));
}

void entry_wait(Entry *entry) {
    queue_leave(entry);
    entry_set_state(entry, PB__STATE__STATE_WAITING);
    entry_unsettle(entry);
}

int entry_activate(Entry *entry) {
    bool is_schedule = entry_type(entry) == &schedule_type;
    JobQueue *named = queue_get(entry->registry, spec_queue(entry_spec(entry)));
    JobQueue *queue = is_schedule ? queue_get(entry->registry, NO_QUEUE) : named;
    if (!named || !queue || entry_claim_name(entry) < 0 || add_edges(entry) < 0)
        return -ENOMEM;

    if (!entry->queue) {
        entry->queue = queue;
        queue->counts[MIN(entry->progress.state, PB__STATE__STATE_OK)]++;
    }
    named->schedules += is_schedule;
    entry_hold(entry);
    entry->registry->live_count++;
    run_join(entry);
    entry_wait(entry);
    entry_tell_dependents(entry, NULL);
    if (entry_type(entry)->activated)
        entry_type(entry)->activated(entry);
    return 0;
}

int entry_change(Entry *entry, Template *template) {
    Template *former = entry->template;
    JobQueue *before = queue_find(entry->registry, spec_queue(former->spec));
    JobQueue *after = queue_get(entry->registry, spec_queue(template->spec));

    if (!after)
        return -ENOMEM;
    if (entry_type(entry) == &schedule_type) {
        before->schedules--;
        after->schedules++;
    }
    drop_edges(entry);
    entry->template = template;
    template->references++;
    entry_claim_name(entry); /* which it has, so that only its text moves */
    template_drop(former);
    entry->changed = true;
    entry_save(entry, SAVE_NOW);
    entry_unsettle(entry);
    return add_edges(entry);
}

static void cancel_replaced(Entry *entry) {
    Entry *replaced = live_predecessor(entry);
    if (replaced)
        entry_cancel(replaced);
}

void entry_resume(Entry *entry) {
    if (entry_has_ended(entry))
        return;
    if (entry->progress.mark)
        command_recover(entry);
    cancel_replaced(entry);
    if (entry->progress.attached)
        entry_cancel(entry);
}

/* ---- Ending ---- */

uint32_t entry_unsuccessful(const Entry *entry) {
    if (entry->bundle)
        return bundle_unsuccessful(entry->bundle);
    return entry->progress.state == PB__STATE__STATE_OK ? 0 : 1;
}

void entry_end(Entry *entry, Pb__State state) {
    Registry *registry = entry->registry;

    queue_leave(entry);
    entry_set_state(entry, state);
    entry->queue->ended++;
    if (entry_type(entry)->ended)
        entry_type(entry)->ended(entry);
    entry->progress.cancelling = false;
    entry->progress.not_before_at = entry->progress.replaces = 0;
    entry->progress.ended_at = clock_read(CLOCK_REALTIME);
    entry->progress.end_order = ++registry->last_end_order;
    entry_save(entry, queue_is_busy(entry->queue) ? SAVE_SOON : SAVE_NOW);

    timer_stop(&entry->timer);
    list_remove(&entry->unsettled);
    entry_tell_dependents(entry, NULL);
    drop_edges(entry);
    trigger_stop(entry);
    run_leave(entry);
    schedule_let_runs_go(entry);
    if (entry_type(entry) == &schedule_type)
        queue_find(registry, spec_queue(entry_spec(entry)))->schedules--;
    registry->live_count--;
    entry_drop(entry);
}

void entry_cancel(Entry *entry) {
    if (entry_has_ended(entry))
        return;
    if (entry->progress.state == PB__STATE__STATE_RUNNING) {
        entry->progress.cancelling = true;
        entry_save(entry, SAVE_NOW);
        entry_type(entry)->stop(entry);
    } else if ((live_predecessor(entry) && !entry->removed) || entry->run_count > 0) {
        if (!entry->progress.cancelling)
            entry_save(entry, SAVE_NOW);
        entry->progress.cancelling = true;
        trigger_stop(entry);
        schedule_cancel_runs(entry);
    } else {
        entry_explain(entry, NULL);
        entry_end(entry, PB__STATE__STATE_CANCELLED);
    }
}

int entry_retry(Entry *entry) {
    Pb__Progress *progress = &entry->progress;

    int r = entry_activate(entry);
    if (r < 0)
        return r;
    progress->failures = progress->backoff_base = 0;
    progress->ended_at = progress->end_order = 0;
    progress->attached = false;
    progress->has_exit_code_case = PB__PROGRESS__HAS_EXIT_CODE__NOT_SET;
    progress->signal = 0;
    progress->triggered &=
        entry_type(entry) != &schedule_type && progress->verdict != PB__STATE__STATE_FAILED;
    progress->verdict = progress->pending = 0;
    entry_keep(&progress->checkpoint, bytes_of(NULL, 0));
    entry_explain(entry, NULL);
    entry_save(entry, SAVE_NOW);
    return 0;
}

void entry_remove(Entry *entry) {
    entry->removed = true;
    entry_save(entry, SAVE_NOW);
    entry_cancel(entry);
    entry_release_name(entry);
}

/* ---- Once the store has answered ---- */

void entry_saved(Entry *entry) {
    if (entry->owes_forget)
        runner_forget(entry->registry, entry->id, entry->progress.attempts);
    entry->owes_forget = entry->changed = false;
    cancel_replaced(entry);

    if (entry->progress.state == PB__STATE__STATE_QUEUED && entry->progress.mark) {
        entry->mark_stored = true;
        queue_unsettle(entry->queue);
    }
    if (entry_has_ended(entry)) {
        entry_release_name(entry);
        task_run_all(&entry->waiters);
        if (entry->queue)
            queue_release(entry);
    }
}

void entry_not_saved(Entry *entry, const Fault *fault) {
    bool was_asked_for = !entry->progress.schedule || !entry->template->confirmed;

    if (!entry->stored && !entry->removed && was_asked_for) { /* its add is refused */
        entry_remove(entry);
        entry_explain(entry, fault->message);
    }
    /* The keeper still has a command's result. Nobody has a plan's, so that must wait. */
    if (entry_has_ended(entry) && (!entry->plan || entry->removed))
        task_run_all(&entry->waiters);
    if (entry_has_ended(entry) && (!entry->plan || entry->removed) && entry->queue)
        queue_release(entry);
}
