#include "cli/repeat.h"

#include "cli/die.h"
#include "cli/field.h"
#include "proto/limits.h"

static int read_choice(const Arguments *arguments, const ProtobufCEnumDescriptor *type, int first,
                       const char *option, const char *choices) {
    for (int value = first; value < (int)type->n_values; value++)
        if (strcasecmp(optarg, enum_name(type, value).text) == 0)
            return value;
    arguments_refuse(arguments, "%s: \"%.60s\" is not one of: %s", option, optarg, choices);
}

bool repeat_read_option(Pb__Exec *exec, const Arguments *arguments, int key) {
    switch (key) {
    case REPEAT_OVERLAP:
        exec->overlap =
            (Pb__Overlap)read_choice(arguments, &pb__overlap__descriptor, PB__OVERLAP__OVERLAP_SKIP,
                                     "--overlap", "skip, queue, restart, allow");
        return true;
    case REPEAT_MISSED:
        exec->missed = (Pb__Missed)read_choice(arguments, &pb__missed__descriptor,
                                               PB__MISSED__MISSED_ONCE, "--missed", "once, skip");
        return true;
    case REPEAT_NOW:
        exec->now = true;
        return true;
    default:
        return false;
    }
}

void repeat_finish(Pb__Exec *exec, const Trigger *trigger, Buffer *frame,
                   const Arguments *arguments) {
    bool is_timer = trigger->option && trigger->job.kind_case == PB__JOB__KIND_TIMER;

    if (!trigger->repeats && (exec->overlap || exec->now))
        arguments_refuse(arguments, "%s needs --every, --cron, --watch or --on",
                         exec->now ? "--now" : "--overlap");
    if (exec->missed && !is_timer)
        arguments_refuse(arguments, "--missed needs --in, --at, --every or --cron");
    if (is_timer && trigger->timer.when_case == PB__TIMER__WHEN_EVERY_NS &&
        trigger->timer.every_ns < LIMIT_SHORTEST_PERIOD)
        arguments_refuse(arguments, "--every: a command's period is at least 1ms");
    if (!trigger->option)
        return;

    if (frame_put(frame, &trigger->job.base) < 0)
        must(NULL);
    exec->trigger = bytes_of(buffer_data(frame), buffer_size(frame));
    exec->trigger_label = bytes_of_string(trigger->label);
    exec->repeats = trigger->repeats;
}
