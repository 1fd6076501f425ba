/* Options as people type them, and the fields of the protocol that they set. */
#pragma once

#include "lib/loop/handle.h"

/* What a job has been told of its trigger. Its options may come in any order. */
typedef struct Trigger {
    const struct Option *chosen;
    const char *text;         /* its value */
    const char *watch_option; /* the last that needs --watch */
    bool shallow, with_vcs;
    Pb__Timer timer; /* it also holds the count, whatever the kind */
    Pb__Watch watch;
    Pb__Connect connect;
    Pb__Pid pid;
    Pb__On on;
} Trigger;

#define TRIGGER_INIT                         \
    ((Trigger){.timer = PB__TIMER__INIT,     \
               .watch = PB__WATCH__INIT,     \
               .connect = PB__CONNECT__INIT, \
               .pid = PB__PID__INIT,         \
               .on = PB__ON__INIT})

/* One option on its way into a job. */
typedef struct Setting {
    const struct Option *option;
    const char *text; /* it lasts until the job is sent */
    bool is_further;  /* a second or later value of a trigger */
    Pb__Job *spec;
    ProtobufCMessage *message; /* that has the option's field */
    Trigger *trigger;
    Pb__Exec *schedule; /* for a put */
    Arena *arena;
    Fault fault;
} Setting;

/* The field's type says how the text is read. */
typedef struct Option {
    phase_option shown;
    const char *field;
    Pb__Job__KindCase trigger; /* the kind that has the field, if that is not the job's own */
    bool clears;               /* a flag that makes its field false */
    bool may_be_empty;
    bool of_schedule;    /* the field is not a put's, but that of the schedule which it becomes */
    int64_t least, most; /* of a number; the first also of a duration or a choice */
    int (*set)(Setting *setting); /* for the few that do more than to set a field */
} Option;

/* ---- table.c ---- */

/* NULL if that command has none of that name. */
const Option *option_find(const char *name, phase_command command);

/* ---- values.c ---- */

/* These return 0, or a negative errno value with the cause in the setting's fault. */
int option_set_field(Setting *setting);
int option_set_port(Setting *setting);
int option_set_watch(Setting *setting);
int option_set_depth(Setting *setting);
int option_set_vcs(Setting *setting);
int option_set_wait_timeout(Setting *setting);
int option_set_memory(Setting *setting);
int option_set_states(Setting *setting);
int option_set_failed(Setting *setting);
int option_set_since(Setting *setting);
int option_set_rate(Setting *setting);
int option_set_paused(Setting *setting);
int option_set_slurm(Setting *setting);

/* ---- options.c ---- */

/* Takes off the patterns that a watch gets without --with-vcs, and says whether it had them. */
bool watch_drop_vcs(Pb__Watch *watch);

ProtobufCMessage *trigger_message(Trigger *trigger, Pb__Job__KindCase kind);

/* The setting has its spec, its trigger and its arena. It fails as those of values.c do. */
int option_take(Setting *setting, phase_command command, const char *name, const char *text);

/* Once all options are taken, and in this order: they check them, and complete the messages. */
int trigger_finish(Trigger *trigger, Arena *arena, Fault *fault);
int command_finish(Pb__Exec *exec, Trigger *trigger, Arena *arena, Fault *fault);

/* Before a submission: completes the jobs that were given options, or makes them fail. */
void options_finish_all(phase_t *phase);

static inline void options_finish_drafts(phase_t *phase) {
    if (phase->has_options)
        options_finish_all(phase);
}
