#include "cli/advice.h"

#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/die.h"
#include "proto/places.h"

#define NOTE "note: this will not run after a "

static bool is_first_time(const Places *places, const char *topic) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof(path), "%s/advised-%s", places->state, topic);
    return mknod(path, S_IFREG | S_IRUSR | S_IWUSR, 0) == 0;
}

static bool lingers(const char *user) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/var/lib/systemd/linger/%s", user);
    return access(path, F_OK) == 0;
}

/* For between single quotes. cron itself takes a bare % for the end of the command. */
static const char *quote_for_crontab(const char *text, char *quoted) {
    char *end = quoted;

    for (; *text; text++)
        end = *text == '\''  ? stpcpy(end, "'\\''")
              : *text == '%' ? stpcpy(end, "'\\%'")
                             : mempcpy(end, text, 1);
    *end = '\0';
    return quoted;
}

void advise_on_schedules(const Connection *connection) {
    Places places;
    Fault fault;

    if (connection->manager == PB__MANAGER__MANAGER_SYSTEM || places_find(&places, &fault) < 0)
        return;
    const struct passwd *account = getpwuid(geteuid());
    const char *user = account ? account->pw_name : "USER";

    if (connection->manager == PB__MANAGER__MANAGER_USER) {
        if (!lingers(user) && is_first_time(&places, "linger"))
            complain(NOTE "logout or a reboot. To mend that: loginctl enable-linger %s", user);
    } else if (!is_first_time(&places, "unit")) {
        return;
    } else if (places.state_was_named || access("/run/systemd/system", F_OK) < 0) {
        char quoted[4 * PATH_MAX];
        complain(NOTE "reboot until a daemon is started. To mend that, add to your crontab: "
                      "@reboot PHASE_STATE_DIR='%s' phased --background",
                 quote_for_crontab(places.state, quoted));
    } else if (getenv("XDG_RUNTIME_DIR")) {
        complain(NOTE "reboot. To mend that: systemctl --user enable --now phased.socket%s",
                 lingers(user) ? "" : " && loginctl enable-linger");
    } else {
        complain(NOTE "reboot. To mend that: sudo systemctl enable --now phased@%s.socket", user);
    }
}
