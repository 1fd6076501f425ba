/* One command or message for each of many inputs. */
#include "lib/stored/batch.h"

#include "lib/loop/handle.h"

/* A cancel hides no record, since the commands that it stops have ends of their own. */
static void hear_ends(phase_t *phase, Job *job, const Pb__Event *sent, phase_event event) {
    phase_event end = event;

    end.last = false;
    end.path = phase->connection.state_folder;
    if (sent->added > 0)
        callbacks_run(phase, job, &end);
    end.added = 0;
    for (size_t i = 0; i < sent->n_records; i++) {
        const Pb__Record *record = sent->records[i];
        end.more = sent->n_records - 1 - i;
        end.job = record->id;
        end.state = (phase_state)record->state;
        end.exit_code = record->has_exit_code_case ? record->exit_code : -1;
        end.details = record;
        callbacks_run(phase, job, &end);
    }
    if (event.last) {
        job->then = NULL;
        callbacks_run(phase, job, &event);
    }
}

static uint32_t count_values(ProtobufCBinaryData input) {
    uint32_t count = 1;

    for (size_t i = 0; i < input.len; i++)
        if (input.data[i] == '\0')
            count++;
    return count;
}

int phase_set_inputs(phase_t *phase, phase_id id, const struct iovec inputs[], size_t count) {
    static const Handler handler = {.hear = hear_ends};
    Pb__Job *spec;

    int r = job_unsent_exec_or_put(phase, id, &spec);
    if (r != 0)
        return r;
    ProtobufCBinaryData *copies = outbox_alloc(&phase->outbox, count * sizeof(*copies));
    if (!copies)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        copies[i] = job_bytes(phase, inputs[i].iov_base, inputs[i].iov_len, LIMIT_DATA);

    if (spec->kind_case == PB__JOB__KIND_PUT) {
        spec->put->messages = copies;
        spec->put->n_messages = count;
        return 0;
    }
    spec->exec->inputs = copies;
    spec->exec->n_inputs = count;
    spec->exec->columns = count > 0 ? count_values(copies[0]) : 1;
    spec->exec->each = spec->exec->placeholders = true;
    if (spec->exec->trigger.len > 0 || spec->exec->restart)
        batch_choose_queue(spec->exec);
    if (!spec->exec->detach)
        table_find(&phase->table, id)->handler = &handler;
    return 0;
}
