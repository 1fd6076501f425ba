#include "registry/announce.h"

#include "registry/messages/message.h"
#include "registry/registry.h"
#include "service/job_entries.h"

static Pb__Status status_of(Pb__State state) {
    switch (state) {
    case PB__STATE__STATE_RUNNING:
    case PB__STATE__STATE_OK:
        return PB__STATUS__STATUS_OK;
    case PB__STATE__STATE_TIMEOUT:
        return PB__STATUS__STATUS_TIMEOUT;
    case PB__STATE__STATE_CANCELLED:
    case PB__STATE__STATE_SKIPPED:
        return PB__STATUS__STATUS_CANCELLED;
    default:
        return PB__STATUS__STATUS_ERROR;
    }
}

/* `exit_code` is NULL if it has none. */
static void tell_observers(const Entry *entry, uint64_t id, Pb__State state,
                           const int32_t *exit_code) {
    Pb__Event event = PB__EVENT__INIT;

    event.phase = PB__PHASE__PHASE_POLL;
    event.ids = &id;
    event.n_ids = 1;
    event.job = id;
    event.name = (char *)entry_title(entry);
    event.kind = (char *)entry_type(entry)->name;
    event.state = state;
    event.status = status_of(state);
    event.last = state_has_ended(state);
    if (event.last && exit_code) {
        event.has_exit_code_case = PB__EVENT__HAS_EXIT_CODE_EXIT_CODE;
        event.exit_code = *exit_code;
    }
    LIST_EACH(Observer, observer, &entry->registry->runtime->observers, link)
        observer->saw(observer, NULL, &event);
}

void message_announce(const Message *message) {
    const Entry *entry = message->bundle->entry;
    const Pb__Standing *standing = &message->standing;

    if (!list_empty(&entry->registry->runtime->observers))
        tell_observers(entry, message_id(message), standing->state,
                       standing->cause == PB__CAUSE__CAUSE_SETTLED ? &standing->exit_code : NULL);
}

static void tell_journal(const Entry *entry) {
    job_entries_add(&(EndedJob){
        .id = entry->id,
        .schedule = entry->progress.schedule,
        .name = entry_title(entry),
        .queue = spec_queue(entry_spec(entry)),
        .state = entry->progress.state,
        .has_exit_code = entry->progress.has_exit_code_case != PB__PROGRESS__HAS_EXIT_CODE__NOT_SET,
        .exit_code = entry->progress.exit_code,
    });
}

static void tell_of_slot(Entry *entry) {
    entry->announced_slot = entry->slot ?: entry->announced_slot;
    LIST_EACH(Observer, observer, &entry->registry->runtime->observers, link)
        if (observer->saw_slot)
            observer->saw_slot(observer, entry);
    entry->announced_slot = entry->slot;
}

void entry_announce(Entry *entry) {
    if (entry->slot != entry->announced_slot)
        tell_of_slot(entry);
    if (entry->progress.state >= PB__STATE__STATE_RUNNING &&
        !list_empty(&entry->registry->runtime->observers))
        tell_observers(entry, entry->id, entry->progress.state,
                       entry->progress.has_exit_code_case ? &entry->progress.exit_code : NULL);
    if (entry_has_ended(entry) && !entry->removed)
        tell_journal(entry);
}
