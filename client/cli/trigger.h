/* The options that say when something happens, read into the job that waits for it. */
#pragma once

#include "cli/command.h"
#include "common/calendar/cron.h"
#include "proto/frame.h"

/* Above the keys of any command's own options. */
enum {
    TRIGGER_IN = 2 * OPTION_LONG_ONLY,
    TRIGGER_AT,
    TRIGGER_EVERY,
    TRIGGER_CRON,
    TRIGGER_TZ,
    TRIGGER_DRY_RUN,
    TRIGGER_FROM,
    TRIGGER_WATCH,
    TRIGGER_RECURSIVE,
    TRIGGER_NO_RECURSIVE,
    TRIGGER_DEBOUNCE,
    TRIGGER_IGNORE,
    TRIGGER_WITH_VCS,
    TRIGGER_WITH_EDITOR_FILES,
    TRIGGER_PORT,
    TRIGGER_PID,
    TRIGGER_ON,
};

/* For a command's list of options. */
// clang-format off
#define TRIGGER_OPTIONS \
    {"in", TRIGGER_IN, "DURATION", "Once, after that long"}, \
    {"at", TRIGGER_AT, "TIME", "Once, at 17:30, 'Fri 6pm', '2027-03-01 08:00'..."}, \
    {"every", TRIGGER_EVERY, "DURATION", "At each period, first after one"}, \
    {"cron", TRIGGER_CRON, "EXPR", "At the times of crontab's five fields, or @daily..."}, \
    {"tz", TRIGGER_TZ, "ZONE", "The time zone of --at and --cron, such as Europe/Berlin"}, \
    {"dry-run", TRIGGER_DRY_RUN, NULL, "Only print the next five times"}, \
    {"from", TRIGGER_FROM, "TIME", "For --dry-run: as if it were that time now"}, \
    {"watch", TRIGGER_WATCH, "PATH", "At each change to a file, or below a directory"}, \
    {"recursive", TRIGGER_RECURSIVE, NULL, "Watch subdirectories too; the default"}, \
    {"no-recursive", TRIGGER_NO_RECURSIVE, NULL, "Watch only a directory's own entries"}, \
    {"debounce", TRIGGER_DEBOUNCE, "DURATION", "Once for a burst, after that much quiet"}, \
    {"ignore", TRIGGER_IGNORE, "PATTERN", "Not these, such as build or '*.o'; may be repeated"}, \
    {"with-vcs", TRIGGER_WITH_VCS, NULL, "Watch .git, .hg, .jj and .svn too"}, \
    {"with-editor-files", TRIGGER_WITH_EDITOR_FILES, NULL, "Watch swap and backup files too"}, \
    {"port", TRIGGER_PORT, "ADDRESS", "Once, when PORT, HOST:PORT or a socket's path accepts"}, \
    {"pid", TRIGGER_PID, "N", "Once, when that process has ended"}, \
    {"on", TRIGGER_ON, "EVENT", "Each time the event is emitted"}
// clang-format on

typedef struct TriggerCalendar {
    char *tz, *from; /* as given, or NULL */
    bool dry_run;

    /* calendar_resolve() fills these in. */
    Zone zone;
    Cron cron;
    uint64_t start, at;
    ZoneTime absolute; /* `at`, as the daemon gets it */
} TriggerCalendar;

/* It starts as zeros. Its job points into it, so it cannot be moved. */
typedef struct Trigger {
    const char *option; /* the one that chose it, such as "--in"; NULL if none has */
    char label[200];    /* for a person, such as "every 5m" */
    bool repeats;

    /* These may come before --watch. */
    const char *watch_option;
    uint64_t debounce;
    bool shallow, with_vcs, with_editor_files;
    ProtobufCBinaryData ignore[LIMIT_WATCH_IGNORE];
    size_t ignore_count;

    TriggerCalendar calendar;

    Pb__Job job;
    union {
        Pb__Timer timer;
        Pb__Watch watch;
        Pb__Connect connect;
        Pb__Pid pid;
        Pb__On on;
    };
} Trigger;

/* Takes the option that was just read. False if it is not one of TRIGGER_OPTIONS. */
bool trigger_read_option(Trigger *trigger, const Arguments *arguments, int key);

/* Once all the options are read. It refuses those that do not go with the trigger. */
void trigger_finish(Trigger *trigger, const Arguments *arguments);

/* Ends the job after that many firings. Its kind must have a `count`, as all that repeat do. */
void trigger_set_count(Trigger *trigger, uint32_t count);
