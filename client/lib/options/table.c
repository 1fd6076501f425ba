/* Every option of a job, a listing and a queue. A name has a second row where it means another
 * thing. */
#include "lib/options/options.h"

#define EXEC PHASE_FOR_EXEC
#define PUT PHASE_FOR_PUT
#define WAIT PHASE_FOR_TRIGGER
#define LIST PHASE_FOR_LIST
#define MANAGE PHASE_FOR_MANAGE
#define QUEUE PHASE_FOR_QUEUE

#define ONCE PHASE_OPTION_TRIGGER
#define REPEATS (PHASE_OPTION_TRIGGER | PHASE_OPTION_REPEATS)
#define MANY PHASE_OPTION_LIST

#define TIMER PB__JOB__KIND_TIMER
#define WATCH PB__JOB__KIND_WATCH

// clang-format off
static const Option options[] = {
    /* Triggers */
    {{"in", "DURATION", "Once, after that long", EXEC | WAIT, ONCE}, .field = "after_ns", TIMER},
    {{"at", "TIME", "Once, at 17:30, 'Fri 6pm', '2027-03-01 08:00'...", EXEC | WAIT, ONCE},
     .field = "at", TIMER},
    {{"every", "DURATION", "Repeatedly; the first time is after DURATION", EXEC | PUT | WAIT, REPEATS},
     .field = "every_ns", TIMER},
    {{"cron", "EXPR", "On a cron schedule, such as '30 2 * * *' or @daily", EXEC | PUT | WAIT,
      REPEATS},
     .field = "cron", TIMER},
    {{"tz", "ZONE", "The time zone of --at and --cron, such as Europe/Berlin", EXEC | PUT | WAIT,
      0},
     .field = "tz", TIMER},
    {{"watch", "PATH", "When a file or directory changes; may be repeated", EXEC | WAIT,
      REPEATS | MANY}, .field = "path", WATCH, .set = option_set_watch},
    {{"recursive", NULL, "Watch subdirectories too; the default", EXEC | WAIT, 0},
     .trigger = WATCH, .set = option_set_depth},
    {{"no-recursive", NULL, "Watch only a directory's own entries", EXEC | WAIT, 0},
     .trigger = WATCH, .clears = true, .set = option_set_depth},
    {{"debounce", "DURATION", "Wait until changes have stopped for that long", EXEC | WAIT, 0},
     .field = "debounce_ns", WATCH},
    {{"ignore", "PATTERN", "Ignore paths such as build or '*.o'; may be repeated", EXEC | WAIT, MANY},
     .field = "ignore", WATCH},
    {{"only", "PATTERN", "Watch only paths such as '*.c'; may be repeated", EXEC | WAIT, MANY},
     .field = "only", WATCH},
    {{"gitignore", NULL, "Ignore the files that git ignores", EXEC | WAIT, 0}, .field = "gitignore", WATCH},
    {{"per-file", NULL, "Run once for each new file; its path replaces {}", EXEC, 0},
     .field = "per_file", WATCH},
    {{"with-vcs", NULL, "Watch .git, .hg, .jj and .svn too", EXEC | WAIT, 0},
     .trigger = WATCH, .set = option_set_vcs},
    {{"with-editor-files", NULL, "Watch swap and backup files too", EXEC | WAIT, 0},
     .field = "editor_files", WATCH},
    {{"port", "ADDRESS", "Once, when PORT, HOST:PORT or a Unix socket is open", EXEC | WAIT, ONCE},
     .field = "address", PB__JOB__KIND_CONNECT, .set = option_set_port},
    {{"pid", "N", "Once, when that process has ended", EXEC | WAIT, ONCE},
     .field = "pid", PB__JOB__KIND_PID, .least = 1, INT32_MAX},
    {{"on", "EVENT", "Each time the event is emitted", EXEC | WAIT, REPEATS},
     .field = "event", PB__JOB__KIND_ON},
    {{"count", "N", "Return once the trigger has fired N times", WAIT, 0},
     .field = "count", TIMER, .least = 1, UINT32_MAX},
    {{"timeout", "DURATION", "Give up after that long in all", WAIT, 0},
     .field = "timeout_ns", .least = 1, .set = option_set_wait_timeout},

    /* Commands and messages */
    {{"in", "DURATION", "Deliver it no sooner than that", PUT, 0}, .field = "delay_ns"},
    {{"queue", "QUEUE", "Use this queue; a new one runs one command at a time", EXEC, 0},
     .field = "queue"},
    {{"queue", "QUEUE", "The queue, if it is not given as the first argument", PUT, 0}, .field = "queue"},
    {{"name", "NAME", "A name that you can use in place of its id", EXEC | PUT, 0}, .field = "name"},
    {{"replace", NULL, "Cancel a different job that has that name", EXEC, 0}, .field = "replace"},
    {{"replace", NULL, "Cancel a different message that has that name", PUT, 0},
     .field = "replace"},
    {{"priority", "N", "Higher goes first; 0 by default", EXEC | PUT, 0},
     .field = "priority", .least = INT32_MIN, INT32_MAX},
    {{"timeout", "DURATION", "End each attempt after that long", EXEC, 0},
     .field = "timeout_ns", .least = 1},
    {{"timeout", "DURATION", "Fail an attempt that takes longer than that", PUT, 0},
     .field = "timeout_ns", .least = 1},
    {{"retry", "N", "After a failure, try up to N more times", EXEC, 0},
     .field = "retry", .most = INT32_MAX},
    {{"retry", "N", "After a failure, try up to N more times; 3 by default", PUT, 0},
     .field = "retry", .most = INT32_MAX},
    {{"backoff", "DURATION", "Delay before a retry, doubled each time; 1s by default", EXEC | PUT, 0},
     .field = "backoff_ns"},
    {{"after", "JOB", "Wait for JOB, and skip if it fails; may be repeated", EXEC | PUT, MANY},
     .field = "after"},
    {{"after-any", "JOB", "Wait for JOB to end in any way; may be repeated", EXEC | PUT, MANY},
     .field = "after_any"},
    {{"overlap", "HOW", "If it is still running: skip, queue, restart or allow", EXEC, 0},
     .field = "overlap", .least = PB__OVERLAP__OVERLAP_SKIP},
    {{"missed", "HOW", "Runs missed in downtime: once (the default) or skip", EXEC, 0},
     .field = "missed"},
    {{"now", NULL, "With a trigger that repeats: also run once at the start", EXEC, 0},
     .field = "now"},
    {{"overlap", "HOW", "If the last one has not ended: skip, restart or allow", PUT, 0},
     .field = "overlap", .least = PB__OVERLAP__OVERLAP_SKIP, .of_schedule = true},
    {{"missed", "HOW", "Puts missed in downtime: once (the default) or skip", PUT, 0},
     .field = "missed", .of_schedule = true},
    {{"now", NULL, "With --every or --cron: also put once at the start", PUT, 0},
     .field = "now", .of_schedule = true},
    {{"output", "FILE", "Append its output and errors to FILE", EXEC, 0}, .field = "output"},
    {{"merge", NULL, "Send its errors to its standard output, as 2>&1 does", EXEC, 0}, .field = "merge"},
    {{"env", "NAME=VALUE", "Set a variable; may be repeated", EXEC, MANY}, .field = "env"},
    {{"clean-env", NULL, "Inherit only HOME, USER and LOGNAME", EXEC, 0}, .field = "clean_env"},
    {{"chdir", "DIR", "Run it in DIR", EXEC, 0}, .field = "chdir"},
    {{"restart", "WHEN", "Keep it up as a service: always or on-failure", EXEC, 0},
     .field = "restart"},
    {{"stop-signal", "SIGNAL", "The signal that stops it; TERM by default", EXEC, 0},
     .field = "stop_signal"},
    {{"grace", "DURATION", "Time to stop before it gets KILL; 5s by default", EXEC, 0},
     .field = "grace_ns"},
    {{"jitter", "DURATION", "Delay each run and retry by a random time up to that", EXEC, 0},
     .field = "jitter_ns"},
    {{"slots", "N", "Take N of its queue's slots", EXEC, 0},
     .field = "slots", .least = 1, LIMIT_QUEUE_SLOTS},
    {{"memory", "SIZE", "Stop it when its processes hold more than that", EXEC, 0},
     .field = "memory", .set = option_set_memory},
    {{"jobs", "N", "With --each: run N at once, outside any queue", EXEC, 0},
     .field = "at_once", .least = 1, LIMIT_QUEUE_SLOTS},
    {{"halt", NULL, "With --each: start no more after a failure", EXEC, 0}, .field = "halt"},
    {{"on-failure", "STRING", "A shell command to run if the last attempt fails", EXEC | PUT, 0},
     .field = "on_failure"},
    {{"on-success", "STRING", "A shell command to run when it has ended ok", EXEC | PUT, 0},
     .field = "on_success"},
    {{"mail", "ADDRESS", "Mail each run that printed anything or failed", EXEC, 0},
     .field = "mail"},

    /* Choosing stored jobs */
    {{"queue", "QUEUE", "Only the jobs of that queue", LIST | MANAGE, 0}, .field = "queue"},
    {{"state", "STATE,...", "Only the jobs in those states", LIST | MANAGE, MANY},
     .field = "states", .set = option_set_states},
    {{"failed", NULL, "Only those that failed, timed out or were interrupted", LIST, 0},
     .field = "states", .set = option_set_failed},
    {{"since", "DURATION", "Hide jobs that ended longer ago; also takes a time", LIST, 0},
     .field = "since_at", .set = option_set_since},
    {{"runs", NULL, "Also list each run of a schedule", LIST, 0}, .field = "runs"},

    /* Queues */
    {{"limit", "N", "Run at most N commands at once", QUEUE, 0},
     .field = "limit", .least = 1, LIMIT_QUEUE_SLOTS},
    {{"concurrency", "N", "Workers hold at most N messages in all; 0 is no limit", QUEUE, 0},
     .field = "concurrency", .most = LIMIT_CONCURRENCY},
    {{"rate", "N/DURATION", "Space the starts evenly: 10/s, 5/2m, or none", QUEUE, 0},
     .set = option_set_rate},
    {{"pause", NULL, "Start nothing; running commands go on", QUEUE, 0},
     .field = "paused", .set = option_set_paused},
    {{"resume", NULL, "Start commands again", QUEUE, 0},
     .field = "paused", .clears = true, .set = option_set_paused},
    {{"slurm", "ARGS", "Run commands as srun ARGS; a new queue runs 100 at once", QUEUE, 0},
     .set = option_set_slurm},
    {{"local", NULL, "Run commands on this machine again", QUEUE, 0},
     .clears = true, .set = option_set_slurm},
    {{"on-failure", "STRING", "The default --on-failure of its jobs; '' removes it", QUEUE, 0},
     .field = "on_failure", .may_be_empty = true},
    {{"assign", "NAME=A,B...", "Give each running job one of the values in $NAME", QUEUE, 0},
     .field = "assign", .may_be_empty = true},
    {{"remove", NULL, "Forget the queue, which must be empty", QUEUE, 0}, .field = "remove"},
};
// clang-format on

const phase_option *phase_option_at(size_t index) {
    return index < ARRAY_SIZE(options) ? &options[index].shown : NULL;
}

const Option *option_find(const char *name, phase_command command) {
    for (const Option *option = options; option < options + ARRAY_SIZE(options); option++)
        if (option->shown.commands & command && strcmp(option->shown.name, name) == 0)
            return option;
    return NULL;
}
