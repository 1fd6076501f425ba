#include "proto/places.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* The XDG specification says to ignore a relative path. */
static const char *xdg_directory(const char *name) {
    const char *value = variable(name);
    return value && *value == '/' ? value : NULL;
}

static int join(char ret[static PATH_MAX], const char *base, const char *rest, Fault *fault) {
    char directory[PATH_MAX] = "";

    if (*base != '/' && !getcwd(directory, sizeof(directory)))
        return fault_system(fault, errno, "cannot find the working directory, for %s", base);
    if (snprintf(ret, PATH_MAX, "%s%s%s%s", directory, *directory ? "/" : "", base, rest) >=
        PATH_MAX)
        return fault_system(fault, ENAMETOOLONG, "cannot use %s", base);
    return 0;
}

static int find_state(Places *places, Fault *fault) {
    const char *base;

    if ((base = variable("PHASE_STATE_DIR")))
        return join(places->state, base, "", fault);
    if ((base = xdg_directory("XDG_STATE_HOME")))
        return join(places->state, base, "/phased", fault);
    if ((base = variable("HOME")))
        return join(places->state, base, "/.local/state/phased", fault);
    return fault_set(fault, ENOENT, "no state folder: set HOME, XDG_STATE_HOME or PHASE_STATE_DIR");
}

static int find_public_socket(Places *places, Fault *fault) {
    const char *named = variable("PHASE_SOCKET"), *runtime = xdg_directory("XDG_RUNTIME_DIR");
    int r = 0;

    *places->public_socket = '\0';
    if (named)
        r = join(places->public_socket, named, "", fault);
    else if (runtime && !variable("PHASE_STATE_DIR"))
        r = join(places->public_socket, runtime, "/phased/socket", fault);

    if (r == 0 && strcmp(places->public_socket, places->state_socket) == 0)
        *places->public_socket = '\0';
    places->socket_was_named = named && *places->public_socket;
    return r;
}

int places_find(Places *places, Fault *fault) {
    int r = find_state(places, fault);
    if (r == 0)
        r = join(places->state_socket, places->state, "/socket", fault);
    return r < 0 ? r : find_public_socket(places, fault);
}
