#include "keeper/unit_stop.h"

#include <err.h>
#include <signal.h>
#include <systemd/sd-login.h>

#include "common/macros.h"
#include "common/process/process.h"
#include "keeper/keeper.h"
#include "proto/limits.h"

#define CHECK_PAUSE_US 50000
#define KEEPER_TIME (LIMIT_GRACE + NS_PER_S)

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

/* Returns how many have got the signal, which may be 0. Another user's is beyond us. */
static size_t signal_unit(const Units *target, Which which, int signal) {
    AUTO_BUFFER Buffer list = {0};
    size_t count = 0;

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
            count++;
    }
    return count;
}

static void wait_for(const Units *target, Which which, uint64_t timeout) {
    uint64_t deadline = clock_now() + timeout;

    while (signal_unit(target, which, 0) > 0 && clock_now() < deadline)
        usleep(CHECK_PAUSE_US);
}

int unit_stop_main(const char *unit) {
    Units target = units_of(0);

    strncpy(*target.user ? target.user : target.system, unit, NAME_MAX);
    signal_unit(&target, KEEPERS, SIGTERM);
    wait_for(&target, KEEPERS, KEEPER_TIME);

    /* What ended commands left in the background, and the commands of an older keeper. */
    signal_unit(&target, OTHERS, SIGTERM);
    signal_unit(&target, OTHERS, SIGCONT);
    wait_for(&target, OTHERS, LIMIT_GRACE);
    signal_unit(&target, OTHERS, SIGKILL);

    wait_for(&target, KEEPERS, KEEPER_TIME); /* which sync their results as they exit */
    return EXIT_SUCCESS;
}
