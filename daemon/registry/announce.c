#include "registry/announce.h"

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

static void tell_observers(Entry *entry) {
    Pb__Event event = PB__EVENT__INIT;

    event.phase = PB__PHASE__PHASE_POLL;
    event.ids = &entry->id;
    event.n_ids = 1;
    event.job = entry->id;
    event.name = (char *)entry_name(entry);
    event.kind = (char *)entry_type(entry)->name;
    event.state = entry->progress.state;
    event.status = status_of(event.state);
    event.last = entry_has_ended(entry);
    if (event.last && entry->progress.has_exit_code_case) {
        event.has_exit_code_case = PB__EVENT__HAS_EXIT_CODE_EXIT_CODE;
        event.exit_code = entry->progress.exit_code;
    }
    LIST_EACH(Observer, observer, &entry->registry->runtime->observers, link)
        observer->saw(observer, NULL, &event);
}

static void tell_journal(const Entry *entry) {
    job_entries_add(&(EndedJob){
        .id = entry->id,
        .schedule = entry->progress.schedule,
        .name = spec_name(entry_spec(entry)),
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
        tell_observers(entry);
    if (entry_has_ended(entry) && !entry->removed)
        tell_journal(entry);
}
