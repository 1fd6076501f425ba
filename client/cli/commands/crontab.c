/* Turning a crontab into a jobs file. */
#include "cli/crontab/crontab.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "cli/checks/program.h"
#include "cli/command.h"
#include "cli/die.h"
#include "cli/input/input.h"
#include "common/calendar/zone.h"

static char *keep_text(Crontab *crontab, Buffer *text) {
    if (buffer_append(text, "", 1) < 0)
        must(NULL);
    return must(arena_copy(&crontab->arena, buffer_data(text), buffer_size(text)));
}

/* Debian's cron has pam_env read these, and goes on without one that it cannot read. */
static void read_pam_file(Crontab *crontab, const char *path) {
    AUTO_BUFFER Buffer text = {0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (input_read(fd, LIMIT_CRONTAB, &text) == 0)
        crontab_read_pam(crontab, keep_text(crontab, &text));
}

static bool all_find_sendmail(const Crontab *crontab) {
    const Entry *entries = buffer_data(&crontab->entries);
    Place place = {0};

    for (size_t i = 0; i < buffer_size(&crontab->entries) / sizeof(*entries); i++) {
        if (!entries[i].cron)
            continue;
        place.path = variables_find(entries[i].variables, "PATH");
        if (!sendmail_exists(&place))
            return false;
    }
    return true;
}

/* Private, as a crontab is, since its variables may be passwords. */
static void save(const Crontab *crontab, const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == EEXIST)
        die("%s exists, and replacing it would lose its jobs; edit it and apply it again, or give "
            "-o another name",
            path);
    if (fd < 0)
        die("cannot create %s: %s", path, strerror(errno));

    FILE *file = must(fdopen(fd, "w"));
    crontab_print(crontab, file);
    bool has_failed = ferror(file);
    if (fclose(file) != 0 || has_failed) {
        int error = errno;
        unlink(path);
        die("cannot write to %s: %s", path, strerror(error));
    }
}

static void advise(const Crontab *crontab) {
    if (!crontab->has_sendmail)
        complain(NO_SENDMAIL "; `phasectl log` shows the output");
    complain("once you have applied this, take the old lines out of cron (%s), or each job will "
             "run twice",
             crontab->is_system ? "edit the file" : "crontab -e");
}

static int run_import(Arguments *arguments) {
    AUTO_BUFFER Buffer text = {0};

    arguments_read(arguments);
    const char *path = arguments_optional(arguments);
    arguments_end(arguments);
    const char *output = arguments_value(arguments, "output");
    bool is_file = path && strcmp(path, "-") != 0;
    const struct passwd *user = getpwuid(getuid());
    if (!user)
        die("the user %u has no passwd entry, and so no crontab", getuid());
    Crontab crontab = {.source = is_file ? path : "standard input",
                       .user = user->pw_name,
                       .is_system = arguments_given(arguments, "system")};

    AUTO_CLOSE int fd = is_file ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    input_must_read(fd, crontab.source, LIMIT_CRONTAB, &text);
    if (buffer_size(&text) == 0) /* as when `crontab -l` has failed */
        die("%s is empty, so there is no crontab to import", crontab.source);
    if (memchr(buffer_data(&text), '\0', buffer_size(&text)))
        die("%s has a NUL byte; if it is UTF-16, save it as UTF-8", crontab.source);
    if (zones_open() < 0)
        must(NULL);
    read_pam_file(&crontab, "/etc/environment");
    read_pam_file(&crontab, "/etc/default/locale");
    crontab_read(&crontab, keep_text(&crontab, &text));
    zones_close();
    crontab.has_sendmail = all_find_sendmail(&crontab);

    if (!output || strcmp(output, "-") == 0) {
        crontab_print(&crontab, stdout);
        must_flush();
        advise(&crontab);
    } else if (crontab.bad_lines > 0) {
        complain("%s was not written; correct the invalid lines, or put # before them", output);
    } else {
        save(&crontab, output);
        advise(&crontab);
    }
    int status = crontab.bad_lines > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    crontab_free(&crontab);
    return status;
}

COMMAND(import_crontab, GROUP_FILE) = {
    .name = "import-crontab",
    .summary = "Turn a crontab into a jobs file",
    .usage = "[--system] [-o FILE] [CRONTAB]",
    .help = "Reads CRONTAB or standard input, and starts nothing. Each job behaves as under\n"
            "Debian's cron. It reports each line that it leaves out. If a line is invalid,\n"
            "it exits with 1, and -o writes nothing.\n"
            "\n"
            "  crontab -l | phasectl import-crontab -o cron.yaml && phasectl apply cron.yaml\n",
    .options = (const Option[]){{"output", 'o', "FILE", "Write to FILE, which must not exist yet"},
                                {"system", OPTION_LONG_ONLY, NULL,
                                 "Lines name a user, as in /etc/crontab"},
                                {0}},
    .run = run_import,
};
