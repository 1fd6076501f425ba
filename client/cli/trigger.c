#include "cli/trigger.h"

#include <stdio.h>

#include "cli/calendar.h"
#include "cli/field.h"
#include "common/wildcard.h"

/* Makes the trigger's job one of that kind, with an empty description. */
static void choose(Trigger *trigger, const Arguments *arguments, const char *option,
                   Pb__Job__KindCase kind) {
    if (trigger->option)
        arguments_refuse(arguments, "%s after %s: there can be only one trigger", option,
                         trigger->option);
    arguments_text(arguments, option);
    const Field *field = protobuf_c_message_descriptor_get_field(&pb__job__descriptor, kind);
    protobuf_c_message_init(field->descriptor, &trigger->timer); /* a union */
    pb__job__init(&trigger->job);
    trigger->job.kind_case = kind;
    trigger->job.timer = &trigger->timer;
    trigger->option = option;
    snprintf(trigger->label, sizeof(trigger->label), "%s %s", option + strlen("--"), optarg);
}

static void ignore(Trigger *trigger, const Arguments *arguments, const char *pattern) {
    if (trigger->ignore_count == LIMIT_WATCH_IGNORE)
        arguments_refuse(
            arguments,
            "--ignore: there are more than %u patterns, with those for .git and the like",
            LIMIT_WATCH_IGNORE);
    trigger->ignore[trigger->ignore_count++] = bytes_of_string(pattern);
}

/* The daemon would find it too, but only after an add has returned. */
static void check_watched_path(const Arguments *arguments, const char *path) {
    const char *cause = wildcard_check_path(path, strlen(path));
    if (cause)
        arguments_refuse(arguments, "--watch %.200s: %s", path, cause);
}

bool trigger_read_option(Trigger *trigger, const Arguments *arguments, int key) {
    switch (key) {
    case TRIGGER_IN:
        choose(trigger, arguments, "--in", PB__JOB__KIND_TIMER);
        trigger->timer.when_case = PB__TIMER__WHEN_AFTER_NS;
        trigger->timer.after_ns = arguments_duration(arguments, "--in");
        return true;
    case TRIGGER_EVERY:
        choose(trigger, arguments, "--every", PB__JOB__KIND_TIMER);
        trigger->timer.when_case = PB__TIMER__WHEN_EVERY_NS;
        trigger->timer.every_ns = arguments_duration(arguments, "--every");
        trigger->repeats = true;
        return true;
    case TRIGGER_AT:
        choose(trigger, arguments, "--at", PB__JOB__KIND_TIMER);
        trigger->timer.when_case = PB__TIMER__WHEN_AT;
        trigger->timer.at = optarg;
        return true;
    case TRIGGER_CRON:
        choose(trigger, arguments, "--cron", PB__JOB__KIND_TIMER);
        trigger->timer.when_case = PB__TIMER__WHEN_CRON;
        trigger->timer.cron = optarg;
        trigger->repeats = true;
        return true;
    case TRIGGER_TZ:
        trigger->calendar.tz = arguments_text(arguments, "--tz");
        return true;
    case TRIGGER_DRY_RUN:
        trigger->calendar.dry_run = true;
        return true;
    case TRIGGER_FROM:
        trigger->calendar.from = optarg;
        return true;
    case TRIGGER_WATCH:
        choose(trigger, arguments, "--watch", PB__JOB__KIND_WATCH);
        check_watched_path(arguments, optarg);
        trigger->watch.path = bytes_of_string(optarg);
        trigger->repeats = true;
        return true;
    case TRIGGER_RECURSIVE:
    case TRIGGER_NO_RECURSIVE:
        trigger->shallow = key == TRIGGER_NO_RECURSIVE;
        trigger->watch_option = trigger->shallow ? "--no-recursive" : "--recursive";
        return true;
    case TRIGGER_DEBOUNCE:
        trigger->watch_option = "--debounce";
        trigger->debounce = arguments_duration(arguments, "--debounce");
        return true;
    case TRIGGER_IGNORE:
        trigger->watch_option = "--ignore";
        ignore(trigger, arguments, arguments_text(arguments, "--ignore"));
        return true;
    case TRIGGER_WITH_VCS:
        trigger->watch_option = "--with-vcs";
        trigger->with_vcs = true;
        return true;
    case TRIGGER_WITH_EDITOR_FILES:
        trigger->watch_option = "--with-editor-files";
        trigger->with_editor_files = true;
        return true;
    case TRIGGER_PORT:
        choose(trigger, arguments, "--port", PB__JOB__KIND_CONNECT);
        trigger->connect.address = bytes_of_string(optarg);
        trigger->connect.retry = true;
        trigger_set_count(trigger, 1);
        return true;
    case TRIGGER_PID:
        choose(trigger, arguments, "--pid", PB__JOB__KIND_PID);
        trigger->pid.pid = (int32_t)arguments_number(arguments, "--pid", INT32_MAX);
        return true;
    case TRIGGER_ON:
        choose(trigger, arguments, "--on", PB__JOB__KIND_ON);
        trigger->on.event = optarg;
        trigger->repeats = true;
        return true;
    default:
        return false;
    }
}

void trigger_finish(Trigger *trigger, const Arguments *arguments) {
    /* Even `git status` writes there, so a build that asks for its version would never rest. */
    static const char *const vcs[] = {".git", ".hg", ".jj", ".svn"};

    if (trigger->job.kind_case == PB__JOB__KIND_WATCH) {
        for (size_t i = 0; i < ARRAY_SIZE(vcs) && !trigger->with_vcs; i++)
            ignore(trigger, arguments, vcs[i]);
        trigger->watch.ignore = trigger->ignore;
        trigger->watch.n_ignore = trigger->ignore_count;
        trigger->watch.recursive = !trigger->shallow;
        trigger->watch.debounce_ns = trigger->debounce;
        trigger->watch.editor_files = trigger->with_editor_files;
        if (trigger->with_editor_files)
            trigger->watch.has_editor_files_case = PB__WATCH__HAS_EDITOR_FILES_EDITOR_FILES;
    } else if (trigger->watch_option) {
        arguments_refuse(arguments, "%s needs --watch", trigger->watch_option);
    }
    calendar_resolve(trigger, arguments);
}

void trigger_set_count(Trigger *trigger, uint32_t count) {
    char *kind = (char *)&trigger->timer; /* a union */
    const Field *field =
        protobuf_c_message_descriptor_get_field_by_name(trigger->timer.base.descriptor, "count");
    memcpy(kind + field->offset, &count, sizeof(count));
    memcpy(kind + field->quantifier_offset, &field->id, sizeof(field->id));
}
