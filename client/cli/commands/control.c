/* Steering commands and schedules that have not ended. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "common/calendar/moment.h"
#include "common/clock.h"
#include "common/duration.h"
#include "common/signals.h"

enum {
    OPTION_UNTIL = OPTION_LONG_ONLY
};

static char **read_jobs(Arguments *arguments, phase_action action) {
    size_t count;

    char **jobs = arguments_rest(arguments, &count);
    if (count == 0)
        arguments_refuse(arguments, "a job is needed");
    if (count > 1 && action == PHASE_START)
        arguments_refuse(arguments, "start takes one job");
    return jobs;
}

static phase_id start_action(Arguments *arguments, phase_action action) {
    const char *const *jobs = (const char *const *)read_jobs(arguments, action);

    return jobs_require(phase_manage(jobs_handle(), action, jobs, NULL, NULL));
}

static int run_action(Arguments *arguments, phase_action action, phase_callback *then) {
    arguments_read(arguments);
    jobs_manage(action, read_jobs(arguments, action), then);
    return EXIT_SUCCESS;
}

static void print_id(phase_t *phase, const phase_event *event, void *context) {
    printf("%" PRIu64 "\n", event->job);
}

static int run_start(Arguments *arguments) {
    return run_action(arguments, PHASE_START, print_id);
}

COMMAND(start, GROUP_STEER) = {
    .name = "start",
    .summary = "Run a schedule or a waiting command now",
    .usage = "JOB",
    .help = "Gives a schedule one run now, even if it is paused, and prints the run's id.\n"
            "A command that waits for its trigger, a retry or its queue starts at once.\n"
            "A service that has ended comes back, as with retry.",
    .run = run_start,
};

/* A duration counts from now. */
static uint64_t read_until(const Arguments *arguments, const char *text) {
    uint64_t now = clock_read(CLOCK_REALTIME), time;
    Fault fault;
    Zone zone;

    if (strpbrk(text, "smhdwSMHDW") && duration_parse(text, &time, &fault) == 0)
        return now + time;
    if (zone_find("", getenv("TZ") ? getenv("TZ") : "", &zone, &fault) < 0 ||
        moment_parse_future(text, &zone, now, &time, &fault) < 0)
        arguments_refuse(arguments, "--until: %s", fault.message);
    return time;
}

static int run_pause(Arguments *arguments) {
    arguments_read(arguments);
    const char *until = arguments_value(arguments, "until");
    uint64_t time = until ? read_until(arguments, until) : 0;
    phase_set_until(jobs_handle(), start_action(arguments, PHASE_PAUSE), (int64_t)time);
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(pause, GROUP_STEER) = {
    .name = "pause",
    .summary = "Hold schedules and commands",
    .usage = "JOB... [--until TIME]",
    .help = "A paused schedule starts no runs, and a command that has not started is held.\n"
            "A running command is stopped with all its descendants. It keeps its place in its\n"
            "queue, and its timeout stands still. To pause a queue, use 'queue NAME --pause'.",
    .options = (const Option[]){{"until", OPTION_UNTIL, "TIME",
                                 "Resume at TIME, or after a duration such as 2h"},
                                {0}},
    .run = run_pause,
};

static int run_resume(Arguments *arguments) {
    return run_action(arguments, PHASE_RESUME, NULL);
}

COMMAND(resume, GROUP_STEER) = {
    .name = "resume",
    .summary = "End a pause",
    .usage = "JOB...",
    .help = "Lets paused jobs go on. A schedule does not make up the runs that it missed.",
    .run = run_resume,
};

static int run_restart(Arguments *arguments) {
    return run_action(arguments, PHASE_RESTART, NULL);
}

COMMAND(restart, GROUP_STEER) = {
    .name = "restart",
    .summary = "Stop a running command and start it again",
    .usage = "JOB...",
    .help = "Stops the running attempt as cancel does, and starts another once it has gone.\n"
            "That uses no retry. For a schedule, it restarts the current run. A service that\n"
            "has ended comes back, as with retry.",
    .run = run_restart,
};

/* The shell's -9 or -HUP, which comes first and is no option. NULL if there is none. */
static const char *take_leading_signal(Arguments *arguments) {
    size_t count;
    const char *word = *arguments_rest(arguments, &count);

    if (count == 0 || word[0] != '-')
        return NULL;
    if (!isupper((uint8_t)word[1]) && !isdigit((uint8_t)word[1]) && signal_parse(word + 1) < 0)
        return NULL;
    return arguments_optional(arguments) + 1;
}

static int run_kill(Arguments *arguments) {
    const char *leading = take_leading_signal(arguments);

    arguments_read(arguments);
    if (leading && arguments_given(arguments, "signal"))
        arguments_refuse(arguments, "give -%s or -s, not both", leading);
    const char *signal = leading ? leading : arguments_value(arguments, "signal");
    if (signal && signal_parse(signal) <= 0)
        arguments_refuse(arguments, "kill needs a signal, such as HUP, USR1 or 9, not \"%s\"",
                         signal);
    phase_set_signal(jobs_handle(), start_action(arguments, PHASE_KILL), signal);
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(kill, GROUP_STEER) = {
    .name = "kill",
    .summary = "Send a signal to running commands",
    .usage = "[-SIGNAL | -s SIGNAL] JOB...",
    .help = "Signals a running command and all its descendants. One that dies of it has\n"
            "failed, so it is retried, and a service restarts. To end it for good, cancel it.",
    .options = (const Option[]){{"signal", 's', "SIGNAL",
                                 "The signal, such as HUP or 9; TERM by default"},
                                {0}},
    .run = run_kill,
};
