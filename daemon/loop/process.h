/* Numbers are used again, so a process is known by its number, its start time and the boot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    BOOT_ID_SIZE = 36
};

typedef struct BootId {
    char text[BOOT_ID_SIZE];
} BootId;

typedef struct Process {
    pid_t pid, parent, session;
    uint64_t started; /* in ticks */
    bool dead;        /* but not yet reaped */
    bool before_exec; /* it has run no program since its fork */
    /* For the user of a census: */
    struct Tree *tree;
    bool known;
} Process;

int boot_id_read(BootId *ret);

/* The clock by which the kernel dates processes, and a reading of it in the unit of `started`. */
uint64_t process_clock(void);
uint64_t process_ticks(uint64_t ns);

/* Whether it was made between those two readings of process_clock(). */
bool process_started_between(const Process *process, uint64_t earliest, uint64_t latest);

/* A pidfd for that very process. -ESRCH if it has gone, even if another has its pid. */
int process_open(const Process *process);

/* -ESRCH if it has gone, or is hidden from us. */
int process_read(pid_t pid, Process *ret);

/* Whether /proc gives it that name, of at most 15 bytes. */
bool process_has_name(pid_t pid, const char *name);

/* Opens a file in its folder of /proc, as open(2) does. */
int process_open_file(pid_t pid, const char *name);
