#include "proto/places.h"

#include <errno.h>
#include <pwd.h>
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

typedef struct Account {
    struct passwd entry;
    char storage[4096];
} Account;

static bool find_account(Account *account) {
    struct passwd *found = NULL;
    getpwuid_r(geteuid(), &account->entry, account->storage, sizeof(account->storage), &found);
    return found;
}

static bool name_system_socket(const Account *account, char ret[static PATH_MAX]) {
    return snprintf(ret, PATH_MAX, "/run/phased/%s.socket", account->entry.pw_name) < PATH_MAX;
}

/*
 * For an account whose home is not its own to write. phased@.service makes the folder when it first
 * starts, and until then only its socket is there. The service's HOME is the account's, whatever
 * ours.
 */
static bool find_service_state(Places *places) {
    const char *home = variable("HOME");
    char socket[PATH_MAX];
    Account account;

    if ((home && access(home, W_OK) == 0) || !find_account(&account) ||
        access(account.entry.pw_dir, W_OK) == 0)
        return false;
    snprintf(places->state, PATH_MAX, "/var/lib/phased/%s", account.entry.pw_name);
    return access(places->state, W_OK) == 0 ||
           (name_system_socket(&account, socket) && access(socket, W_OK) == 0);
}

bool places_user_unit(const Places *places, char ret[static PATH_MAX]) {
    if (*places->public_socket)
        memcpy(ret, places->public_socket, strlen(places->public_socket) + 1);
    else
        snprintf(ret, PATH_MAX, "/run/user/%u/phased/socket", geteuid());
    return !places->state_was_named && !places->socket_was_named;
}

bool places_system_unit(const Places *places, char ret[static PATH_MAX]) {
    Account account;
    return !places->state_was_named && !places->socket_was_named && find_account(&account) &&
           name_system_socket(&account, ret);
}

static int find_state(Places *places, Fault *fault) {
    const char *base = variable("PHASE_STATE_DIR");

    places->state_was_named = base != NULL;
    if (base)
        return join(places->state, base, "", fault);
    if ((base = xdg_directory("XDG_STATE_HOME")))
        return join(places->state, base, "/phased", fault);
    if (find_service_state(places))
        return 0;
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
    else if (runtime && !places->state_was_named)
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
    if (r == 0)
        r = find_public_socket(places, fault);
    return r;
}
