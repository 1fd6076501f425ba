#include "registry/rows.h"

#include "registry/messages/message.h"
#include "registry/registry.h"
#include "registry/trigger.h"

static void write_template(StoreRequest *request, Template *template) {
    Value caller = value_of_blob(template->origin->packed);

    if (template->stored)
        return;
    STORE_ADD(request, SQL_ADD_CALLER, caller);
    STORE_ADD(request, SQL_ADD_SPEC, value_of_integer(template->id), caller,
              value_of_blob(template->packed), value_of_blob(template->body));
    template->stored = true; /* if this fails, all its jobs are refused */
}

void rows_write_entry(Commits *commits, Entry *entry) {
    StoreRequest *request = &commits->request;
    const Pb__Progress *progress = &entry->progress;
    Value id = value_of_integer(entry->id);

    expiry_recount(entry);
    ends_recount(entry);
    if (entry->removed) {
        STORE_ADD(request, SQL_DELETE_JOB, id);
        request->deletes = true;
        /* Its row goes with its last job, and a put may use it again. */
        entry->template->stored = false;
        /* Whatever `log_size` says: a background process may have just written. */
        buffer_append(&commits->dead_logs, &entry->id, sizeof(entry->id));
        return;
    }

    trigger_save(entry, request);
    if (entry_type(entry)->write)
        entry_type(entry)->write(entry, request);
    Value state = value_of_integer(entry_has_ended(entry) ? progress->state : 0);
    Value order = value_of_integer(progress->end_order);
    Value ended_at = value_of_integer(progress->ended_at);
    Value size = value_of_integer(entry->counted_size);
    Value ends = value_of_integer(entry->counted_ends);
    Value packed = store_pack(request, &progress->base);
    Value unsuccessful = value_of_integer(entry_unsuccessful(entry));
    if (entry->stored || list_linked(&entry->saving)) {
        STORE_ADD(request, SQL_UPDATE_JOB, id, state, order, size, packed, unsuccessful, ends,
                  ended_at);
        if (entry->changed) {
            entry->template->stored = false;
            write_template(request, entry->template);
            STORE_ADD(request, SQL_CHANGE_JOB, id, value_of_integer(entry->template->id),
                      value_of_text(spec_queue(entry_spec(entry))));
        }
    } else {
        write_template(request, entry->template);
        STORE_ADD(request, SQL_ADD_JOB, id, state, order, size, packed,
                  value_of_integer(entry->template->id), value_of_text(entry_name(entry)),
                  value_of_text(spec_queue(entry_spec(entry))), value_of_blob(entry->input),
                  value_of_integer(progress->schedule),
                  value_of_integer(entry->id - entry->first_id + 1), unsuccessful, ends, ended_at);
    }
}

/* After a failure, a removed queue may come later than a new one, whose row must stay. */
void rows_write_queue(StoreRequest *request, JobQueue *queue) {
    if (!queue->removed)
        STORE_ADD(request, SQL_PUT_QUEUE, value_of_text(queue->name),
                  store_pack(request, &queue->settings.base));
    else if (!queue_find(queue->registry, queue->name))
        STORE_ADD(request, SQL_DELETE_QUEUE, value_of_text(queue->name));
}
