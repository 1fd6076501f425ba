#include "service/own_unit.h"

#include <stdio.h>
#include <string.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-login.h>

#include "common/macros.h"

enum {
    PATIENCE_US = 2000000,
    LOOK_AGAIN_US = 2000,
};

static bool cgroup_has(const char *part) {
    char *path = NULL;
    bool found = sd_pid_get_cgroup(0, &path) >= 0 && strstr(path, part);
    free(path);
    return found;
}

/* The manager's own socket, which is there even without D-Bus. */
static int connect_to_manager(sd_bus *bus) {
    char address[64] = "unix:path=/run/systemd/private";

    if (geteuid() != 0)
        snprintf(address, sizeof(address), "unix:path=/run/user/%u/systemd/private", geteuid());
    int r = sd_bus_set_address(bus, address);
    if (r >= 0)
        r = sd_bus_set_method_call_timeout(bus, PATIENCE_US);
    return r < 0 ? r : sd_bus_start(bus);
}

static int start_scope(sd_bus *bus, const char *name) {
    return sd_bus_call_method(bus, NULL, "/org/freedesktop/systemd1",
                              "org.freedesktop.systemd1.Manager", "StartTransientUnit", NULL, NULL,
                              "ssa(sv)a(sa(sv))", name, "fail", 4, "Description", "s",
                              "phased, started on demand", "PIDs", "au", 1, getpid(), "Delegate",
                              "b", 1, "CollectMode", "s", "inactive-or-failed", 0);
}

/*
 * A terminal's scope lies below the user's manager, which is a service too. A login session does
 * not, and is the better place: it outlives the logout, and that manager may not.
 */
bool own_unit_enter(void) {
    __attribute__((cleanup(sd_bus_close_unrefp))) sd_bus *bus = NULL;
    char name[40];

    snprintf(name, sizeof(name), "phased-%d.scope", getpid());
    if (!cgroup_has(".service") || sd_bus_new(&bus) < 0 || connect_to_manager(bus) < 0 ||
        start_scope(bus, name) < 0)
        return false;
    for (int waited = 0; waited < PATIENCE_US && !cgroup_has(name); waited += LOOK_AGAIN_US)
        usleep(LOOK_AGAIN_US);
    return cgroup_has(name);
}
