/*
 * Every limit that a user can meet. docs/reference/limits.md has the same table, and
 * tests/e2e/test_limit_texts.py holds its figures, and those in messages, equal to these.
 */
#pragma once

#include "common/clock.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* ---- Connections ---- */

#define LIMIT_RESERVED_FDS 1024U        /* that no job can take; an eighth of all at most */
#define LIMIT_CLIENTS 16384U            /* connections at once */
#define LIMIT_SPARE_CLIENTS 4U          /* beyond those, for a status or a shutdown, */
#define LIMIT_SPARE_TIME (2 * NS_PER_S) /* and how long each may stay */
#define LIMIT_CLIENTS_MEMORY (UINT64_C(4) * GIB) /* their jobs, requests and replies together */
#define LIMIT_CLIENT_MEMORY GIB                  /* what one connection's jobs may hold */
#define LIMIT_CLIENT_QUEUED_EVENTS (32 * MIB)    /* firings that wait for one connection */
#define LIMIT_CLIENT_UNREAD (256 * KIB) /* replies that it has not read, before its jobs wait */
#define LIMIT_CLIENT_OUTPUT (2 * LIMIT_FRAME) /* and before it is ended */
#define LIMIT_FRAME (LIMIT_DATA + 64 * KIB)   /* one message on the wire */
#define LIMIT_UNPACKING (96 * MIB) /* by which it may grow: empty fields do so eighty-fold */

/* ---- Jobs and plans ---- */

#define LIMIT_NAME KIB              /* of a job, a queue or an event */
#define LIMIT_PAYLOAD (64 * KIB)    /* what one job carries back in its events */
#define LIMIT_EVENT_DATA (64 * KIB) /* what one `emit` carries */
#define LIMIT_COPIES 65535U         /* jobs in one bulk description */
#define LIMIT_DESCRIPTORS 8U        /* passed with one job */
#define LIMIT_PLAN_STEPS 1000000U   /* jobs in one plan */
#define LIMIT_PLAN_FILE (256 * MIB) /* a plan's JSON text */
#define LIMIT_PLAN_TREE (2 * GIB)   /* that text once parsed, when "{}," has grown eighty-fold */
#define LIMIT_PLAN_NESTING 2048     /* levels of JSON, of which a job takes two */

/* ---- Time ---- */

#define LIMIT_DURATION (36525 * NS_PER_DAY)  /* a hundred years */
#define LIMIT_YEAR 2400                      /* the first that a time cannot name */
#define LIMIT_TIME_TEXT LIMIT_NAME           /* a time or a cron expression */
#define LIMIT_TIME_PAST (3 * NS_PER_S)       /* a time less long ago counts as now */
#define LIMIT_ZONE 255U                      /* a time zone's name */
#define LIMIT_MISSED_SPAN (366 * NS_PER_DAY) /* over which cron's missed times are counted */
#define LIMIT_STEP_WILDCARD (60 * NS_PER_S)  /* a step back that cron waits out, */
#define LIMIT_STEP_FIXED NS_PER_DAY          /* and the same for a job at fixed times */

/* ---- Files ---- */

#define LIMIT_PATH 4095U                    /* bytes, as in the kernel */
#define LIMIT_SYMLINKS 40U                  /* on the way to a file, as in the kernel */
#define LIMIT_DATA (64 * MIB)               /* bytes in one read or write */
#define LIMIT_WATCH_WRITE (500 * NS_PER_MS) /* for a file that was written to be closed */
#define LIMIT_WATCH_SETTLE (50 * NS_PER_MS) /* for a file that was removed to be replaced */
#define LIMIT_WATCH_IGNORE 256U             /* patterns, each no longer than a name */
#define LIMIT_WATCH_BRACES 64U              /* patterns that one's braces may make */
#define LIMIT_WATCH_QUEUE (4 * MIB)         /* of events that wait for one watch's thread */
#define LIMIT_SETUP (200 * NS_PER_MS)       /* for a watch or a Unix socket to start */
#define LIMIT_WATCH_BURST 10U               /* debounce periods that a firing can be put off */

/* ---- Sockets ---- */

#define LIMIT_HOST 255U               /* a host's name */
#define LIMIT_ENDPOINTS 16U           /* addresses of one name that are used */
#define LIMIT_LOOKUPS 8U              /* names that are being resolved at once */
#define LIMIT_ATTEMPT (2 * NS_PER_S)  /* for one of them to answer, if another is left */
#define LIMIT_UNREPORTED 64U          /* connections that a listener takes ahead of its client */
#define LIMIT_SOCKET_CHUNK (64 * KIB) /* bytes in one `data` event */
#define LIMIT_SOCKET_UNSENT MIB       /* beyond this, phase_send() asks its caller to wait */

/* ---- Commands and queues ---- */

#define LIMIT_ARGV (2 * MIB)         /* a command's arguments; the kernel's usual limit */
#define LIMIT_ARGUMENT (128 * KIB)   /* one argument or variable with its NUL, as in the kernel */
#define LIMIT_STDIN (32 * MIB)       /* stored as a command's standard input */
#define LIMIT_EACH 1000000U          /* commands added in one call */
#define LIMIT_DEPENDENCIES 10000000U /* of one call, over all its commands */
#define LIMIT_LOG (64 * MIB)         /* one attempt's log: its start and its end are kept */
#define LIMIT_KEPT_DATA MIB          /* of a command's output in its event, or of a stored event */
#define LIMIT_VARIABLES 1000U        /* that a command sets */
#define LIMIT_MAIL 900U              /* the addresses fit one line of a header */
#define LIMIT_LONGEST_GRACE (3600 * NS_PER_S) /* the units' TimeoutStopSec allows for it */
#define LIMIT_ASSIGN_VALUES 256U
#define LIMIT_ASSIGN_TEXT (16 * KIB)
#define LIMIT_RUNNING_HOOKS 32U
#define LIMIT_SERVICE_BACKOFF (60 * NS_PER_S)
#define LIMIT_GRACE (5 * NS_PER_S)        /* from TERM to KILL */
#define LIMIT_BACKOFF (3600 * NS_PER_S)   /* beyond which it no longer doubles */
#define LIMIT_HEALTHY_RUN (60 * NS_PER_S) /* after which a back-off starts over */
#define LIMIT_LEDGER 262144U /* attempts that run, or whose results are not yet stored */
#define LIMIT_QUEUES 10000U
#define LIMIT_QUEUE_SLOTS 10000U       /* commands that one queue runs at once */
#define LIMIT_SRUN_ARGUMENTS (4 * KIB) /* of a queue, as typed */
#define LIMIT_STOPPER (120 * NS_PER_S) /* for Slurm to confirm that a job has gone */

/* ---- Schedules ---- */

#define LIMIT_SHORTEST_PERIOD NS_PER_MS
#define LIMIT_LATENESS (10 * NS_PER_S) /* beyond which a beat was missed, and not merely slow */
#define LIMIT_WAITING_RUNS 10000U      /* of one schedule; further firings are skipped */
#define LIMIT_ENDED_RUNS 1000U         /* of one schedule; older ones expire */

/* ---- Jobs files and crontabs ---- */

#define LIMIT_CRONTAB MIB
#define LIMIT_CRONTAB_VARIABLES 256U
#define LIMIT_CRONTAB_VARIABLE_NAME 128U
#define LIMIT_JOBS_FILE_JOBS 10000U    /* and as many queues */
#define LIMIT_JOBS_FILE (64 * MIB)     /* its size, also with each alias written out */
#define LIMIT_JOBS_FILE_NODES 1000000U /* keys and values, likewise */
#define LIMIT_JOBS_FILE_DEPTH 16U

/* ---- Batches, watches and top ---- */

#define LIMIT_TOP_JOBS 500U /* in one section */
#define LIMIT_TOP_LINES 2000U
#define LIMIT_GIT_CONFIG_FILES 32U     /* that are read for one repository */
#define LIMIT_GIT_FILE (1 * MIB)       /* a .gitignore, or a file of git's settings */
#define LIMIT_HOT_QUIET (5 * NS_PER_S) /* for a file whose writers are unknown */
#define LIMIT_HOT_REWRITES 4U          /* runs in a row during which their file changes */
#define LIMIT_HOT_COMPARED (64 * MIB)  /* a larger file that is rewritten counts as changed */
#define LIMIT_WATCH_PATHS 256U         /* of one watch */
#define LIMIT_COLUMNS 1000U            /* values in one input of a batch */

/* ---- Messages ---- */

#define LIMIT_MESSAGE MIB               /* the data of one message */
#define LIMIT_RESULT MIB                /* what its worker answers */
#define LIMIT_REASON KIB                /* or says about a failure */
#define LIMIT_ERRORS 10U                /* failed attempts that a message remembers */
#define LIMIT_CONCURRENCY 1000000U      /* the highest cap on the leases of a queue */
#define LIMIT_CLOSE_WAIT (2 * NS_PER_S) /* for the results that phase_close() still needs */
#define LIMIT_TOKEN 32U
#define LIMIT_LIVE_MESSAGES 2000000U /* that have not ended */
#define LIMIT_LIVE_DATA (2 * GIB)    /* their data together */
#define LIMIT_WINDOW 65536U          /* messages that one worker holds */
#define LIMIT_DEFAULT_LEASE (30 * NS_PER_S)
#define LIMIT_SHORTEST_LEASE (10 * NS_PER_MS)

/* ---- The daemon ---- */

#define LIMIT_LIVE_JOBS 2000000U         /* stored jobs that have not ended */
#define LIMIT_KEPT_AGE (30 * NS_PER_DAY) /* ended jobs, unless the daemon is told otherwise */
#define LIMIT_KEPT_SIZE (2 * GIB)
#define LIMIT_DAEMON_LOG (4 * MIB)             /* its file, and what may wait to be written */
#define LIMIT_LOG_FIELD (4 * KIB)              /* of one entry there */
#define LIMIT_JOURNAL_ENTRIES 1000U            /* for jobs with one result, */
#define LIMIT_JOURNAL_INTERVAL (30 * NS_PER_S) /* in the time for which journald allows 10,000 */
#define LIMIT_START_RETRY (2 * NS_PER_S) /* under systemd, after a start that failed for now */
#define LIMIT_LOCK_WAIT (10 * NS_PER_S)  /* for another daemon to answer, or to let go */
#define LIMIT_ABSENCE (30 * NS_PER_S) /* that a wait allows a daemon which systemd does not run */
