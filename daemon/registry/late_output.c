#include "registry/late_output.h"

#include "proto/grown_logs.h"
#include "proto/log.h"
#include "proto/reference.h"
#include "registry/command.h"
#include "registry/registry.h"

#define PAUSE (250 * NS_PER_MS)

static void look_up(Operation *operation, Registry *registry) {
    const LateOutput *late = &registry->late_output;

    for (size_t i = 0; i < late->count; i++)
        commits_look_up(registry, reference_of(late->jobs[i]).text);
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    const LateOutput *late = &registry->late_output;
    const char *state_folder = registry->options.state_folder;

    for (size_t i = 0; i < late->count; i++) {
        grown_logs_remove(state_folder, late->jobs[i]); /* first, so that no growth is missed */
        Entry *entry = commits_find(registry, reference_of(late->jobs[i]).text);
        if (!entry || entry_type(entry) != &command_type)
            continue;
        entry->progress.log_size = log_size_on_disk(state_folder, entry->id);
        entry_save(entry, SAVE_NOW);
    }
    expiry_rewind(&registry->expiry);
    if (late->count == ARRAY_SIZE(late->jobs))
        late_output_count_soon(registry);
    return 0;
}

void late_output_count(Registry *registry) {
    static const OperationType counting = {.look_up = look_up, .apply = apply};
    LateOutput *late = &registry->late_output;

    if (registry->closing)
        return;
    if (list_linked(&late->operation.link)) {
        late_output_count_soon(registry);
        return;
    }
    late->count =
        grown_logs_list(registry->options.state_folder, late->jobs, ARRAY_SIZE(late->jobs));
    if (late->count > 0)
        operation_submit(registry, &late->operation, &counting, NULL);
}

void late_output_count_soon(Registry *registry) {
    Timer *timer = &registry->late_output.timer;

    if (!task_queued(&timer->task))
        loop_start_timer(registry->loop, timer, clock_now() + PAUSE);
}

static void on_pause_over(Task *task) {
    late_output_count(CONTAINER_OF(task, Registry, late_output.timer.task));
}

void late_output_init(LateOutput *late) {
    *late = (LateOutput){.operation.link = LIST_INIT(late->operation.link)};
    task_init(&late->timer.task, on_pause_over);
}
