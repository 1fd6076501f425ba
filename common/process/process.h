/* Numbers are used again, so a process is known by its number, its start time and the boot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/buffer.h"

enum {
    BOOT_ID_SIZE = 36
};

typedef struct BootId {
    char text[BOOT_ID_SIZE];
} BootId;

typedef struct Process {
    pid_t pid, parent, session;
    uint64_t started; /* in ticks */
    uint64_t cpu_ns;  /* with the children that it has waited for */
    bool dead;        /* but not yet reaped */
    bool stopped;     /* by a signal or a debugger */
    bool before_exec; /* it has run no program since its fork */
} Process;

int boot_id_read(BootId *ret);

/* The clock by which the kernel dates processes, in nanoseconds. */
uint64_t process_clock(void);

/* Whether it was made between those two readings of process_clock(). */
bool process_started_between(const Process *process, uint64_t earliest, uint64_t latest);

/* -ESRCH if that very process has gone, even if another has its pid. */
int process_signal(const Process *process, int number);
bool process_is_alive(const Process *process);

/* -ESRCH if it has gone, or is hidden from us. */
int process_read(pid_t pid, Process *ret);

/* Appends a Process for each one that started at or after `since`, in the order of pids. */
int process_list(uint64_t since, Buffer *processes);

/* Whether /proc gives it that name, of at most 15 bytes. */
bool process_has_name(pid_t pid, const char *name);

/* One of its files in /proc, in `storage` and with a NUL after it; or NULL. */
const char *process_read_file(pid_t pid, const char *name, Buffer *storage);

/* The first NAME=VALUE with that prefix that it was started with, in `storage`; or NULL. */
const char *process_variable(pid_t pid, const char *prefix, Buffer *storage);
