#include "cli/checks/advice.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/checks/program.h"
#include "cli/die.h"
#include "proto/daemon_path.h"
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

/* cron takes a bare % for the end of the command, and Debian's takes two backslashes for one. */
static void print_for_crontab(FILE *line, const char *word) {
    fputc('\'', line);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", line);
        else if (*word == '%')
            fputs("'\\%'", line);
        else if (*word == '\\')
            fputs("\\''", line);
        else
            fputc(*word, line);
    }
    fputc('\'', line);
}

/* cron has a PATH of its own, and none of the caller's variables. */
static void advise_crontab(const Places *places) {
    char beside[PATH_MAX], found[PATH_MAX], daemon[PATH_MAX], *text;
    size_t size;

    const char *name = daemon_path(beside);
    if (program_find(name, found) < 0 || !realpath(found, daemon))
        strcpy(daemon, "/path/to/phased");

    FILE *line = must(open_memstream(&text, &size));
    fputs("@reboot PHASE_STATE_DIR=", line);
    print_for_crontab(line, places->state);
    if (places->socket_was_named) {
        fputs(" PHASE_SOCKET=", line);
        print_for_crontab(line, places->public_socket);
    }
    fputc(' ', line);
    print_for_crontab(line, daemon);
    if (fclose(line) != 0)
        must(NULL);
    complain(NOTE "reboot until a daemon is started. To mend that, add to your crontab: "
                  "%s --background",
             (char *)must(text));
    free(text);
}

void advise_on_schedules(phase_manager manager) {
    Places places;
    Fault fault;

    if (manager == PHASE_SYSTEM_MANAGER || places_find(&places, &fault) < 0)
        return;
    const struct passwd *account = getpwuid(geteuid());
    const char *user = account ? account->pw_name : "USER";

    if (manager == PHASE_USER_MANAGER) {
        if (!lingers(user) && is_first_time(&places, "linger"))
            complain(NOTE "logout or a reboot. To mend that: sudo loginctl enable-linger %s", user);
    } else if (!is_first_time(&places, "unit")) {
        return;
    } else if (places.state_was_named || access("/run/systemd/system", F_OK) < 0) {
        advise_crontab(&places);
    } else if (getenv("XDG_RUNTIME_DIR")) {
        complain(NOTE "reboot. To mend that: systemctl --user enable --now phased.socket%s",
                 lingers(user) ? "" : " && sudo loginctl enable-linger \"$USER\"");
    } else {
        complain(NOTE "reboot. To mend that: sudo systemctl enable --now phased@%s.socket", user);
    }
}
