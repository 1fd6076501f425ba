#include "keeper/unit_stop.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <systemd/sd-login.h>

#include "common/macros.h"
#include "common/process/process.h"
#include "keeper/keeper.h"
#include "keeper/ledger.h"
#include "proto/limits.h"

#define CHECK_PAUSE_US 50000
#define KEEPER_TIME NS_PER_S /* beyond a grace period */

/* The units of a process: that of the system's manager, and that of a user's, which may be "". */
typedef struct Units {
    char system[NAME_MAX + 1], user[NAME_MAX + 1];
} Units;

static Units units_of(pid_t pid) {
    Units units = {0};
    char *system = NULL, *user = NULL;

    if (sd_pid_get_unit(pid, &system) >= 0)
        strncpy(units.system, system, NAME_MAX);
    if (sd_pid_get_user_unit(pid, &user) >= 0)
        strncpy(units.user, user, NAME_MAX);
    free(system);
    free(user);
    return units;
}

typedef enum Which {
    KEEPERS,
    OTHERS,
} Which;

/* A keeper's working directory is its state folder. */
static uint64_t time_for_keeper(pid_t pid) {
    uint64_t grace = LIMIT_GRACE;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/cwd", pid);
    AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);
    if (folder >= 0)
        ledger_longest_grace(folder, &grace);
    return grace + KEEPER_TIME;
}

/*
 * Returns how long those that have got the signal may take to end, or 0 if none has. The signal may
 * be 0. Another user's process is beyond us.
 */
static uint64_t signal_unit(const Units *target, Which which, int signal) {
    AUTO_BUFFER Buffer list = {0};
    uint64_t longest = 0;

    int r = process_list(0, &list);
    if (r < 0)
        errx(EXIT_FAILURE, "cannot list the processes: %s", strerror(-r));
    const Process *processes = buffer_data(&list);
    for (size_t i = 0; i < buffer_size(&list) / sizeof(*processes); i++) {
        pid_t pid = processes[i].pid;
        Units units = units_of(pid);
        if (processes[i].dead || strcmp(units.system, target->system) != 0 ||
            strcmp(units.user, target->user) != 0 ||
            process_has_name(pid, KEEPER_NAME) != (which == KEEPERS))
            continue;
        if (sigqueue(pid, signal, (union sigval){.sival_int = SHUTDOWN_REQUEST}) == 0)
            longest = MAX(longest, which == KEEPERS ? time_for_keeper(pid) : LIMIT_GRACE);
    }
    return longest;
}

static void wait_for(const Units *target, Which which) {
    uint64_t began = clock_now();

    while (clock_now() < began + signal_unit(target, which, 0))
        usleep(CHECK_PAUSE_US);
}

int unit_stop_main(const char *unit) {
    Units target = units_of(0);

    strncpy(*target.user ? target.user : target.system, unit, NAME_MAX);
    signal_unit(&target, KEEPERS, SIGTERM);
    wait_for(&target, KEEPERS);

    /* What ended commands left in the background, and the commands of an older keeper. */
    signal_unit(&target, OTHERS, SIGTERM);
    signal_unit(&target, OTHERS, SIGCONT);
    wait_for(&target, OTHERS);
    signal_unit(&target, OTHERS, SIGKILL);

    wait_for(&target, KEEPERS); /* which sync their results as they exit */
    return EXIT_SUCCESS;
}
