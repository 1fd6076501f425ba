#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/checks/spelling.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/die.h"

/* The command that was probably meant, or NULL. */
static const char *guess_command(const char *typed) {
    static const struct {
        const char *elsewhere, *here;
    } names[] = {
        {"ls", "list"},     {"ps", "list"},       {"jobs", "list"},         {"rm", "remove"},
        {"stop", "cancel"}, {"delete", "remove"}, {"clean", "remove"},      {"tail", "log"},
        {"follow", "log"},  {"info", "show"},     {"version", "--version"},
    };
    Spelling spelling = {.typed = typed};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strcmp(typed, names[i].elsewhere) == 0)
            return names[i].here;
    for (const CommandEntry *entry = command_entries(); entry; entry = entry->next)
        spelling_offer(&spelling, entry->command->name);
    spelling_offer(&spelling, "--help");
    spelling_offer(&spelling, "--version");
    return spelling.best;
}

static const Command *find_command(const char *name) {
    const Command *command = command_find(name);

    if (command)
        return command;
    const char *what = *name == '-' ? "option" : "command", *meant = guess_command(name);
    if (meant)
        die("unknown %s \"%s\"; did you mean \"%s\"?", what, name, meant);
    die("unknown %s \"%s\"; see 'phasectl --help'", what, name);
}

static void print_commands(void) {
    static const char *const headings[] = {
        [GROUP_RUN] = "Run commands",
        [GROUP_LOOK] = "See what happened",
        [GROUP_STEER] = "Steer jobs",
        [GROUP_FILE] = "Keep jobs in a file",
        [GROUP_QUEUES] = "Queues and workers",
        [GROUP_EVENTS] = "Plans and events",
        [GROUP_DAEMON] = "The daemon, and help",
    };
    const CommandEntry *previous = NULL;

    for (const CommandEntry *entry = command_entries(); entry; entry = entry->next) {
        if (!previous || entry->group != previous->group)
            printf("\n%s:\n", headings[entry->group]);
        int column = printf("  %-14s  ", entry->command->name);
        command_print_beside(column, entry->command->summary);
        previous = entry;
    }
}

static void print_overview(void) {
    puts("Run commands in the background, on a schedule or as services, and see how they\n"
         "went. Jobs outlast a crash or a reboot, and the daemon starts by itself.\n\n"
         "  phasectl add -- make -j8\n"
         "  phasectl add --name backup --cron '30 2 * * *' -- ./backup.sh\n"
         "  phasectl list --failed --since 12h\n\n"
         "Usage: phasectl COMMAND [ARGUMENT...]\n"
         "       phasectl [COMMAND] --help\n"
         "       phasectl --version");
    print_commands();
    puts("\nEnvironment:\n"
         "  PHASE_STATE_DIR  The state folder, which identifies the daemon\n"
         "  PHASE_SOCKET     The daemon's socket\n"
         "  NO_COLOR         Turns colour off\n\n"
         "Exit status 125 means bad usage, bad input or a lost daemon.");
}

static int run_help(Arguments *arguments) {
    const char *name = arguments_optional(arguments);
    arguments_end(arguments);
    if (name)
        command_print_help(find_command(name));
    else
        print_overview();
    return EXIT_SUCCESS;
}

COMMAND(help, GROUP_DAEMON) = {
    .name = "help",
    .summary = "Explain a command",
    .usage = "[COMMAND]",
    .help = "Explains a command, or lists them all.",
    .run = run_help,
};

/* Else the socket could take the place of a closed stream. Using the stand-in is an error. */
static void occupy_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
            exit(EXIT_TROUBLE);
}

static bool is_option(const char *word, const char *letter, const char *name) {
    return strcmp(word, letter) == 0 || strcmp(word, name) == 0;
}

int main(int argc, char **argv) {
    occupy_standard_streams();
    setlinebuf(stderr);
    if (argc < 2)
        die("a command is needed; see 'phasectl --help'");

    int status = EXIT_SUCCESS;
    if (is_option(argv[1], "-V", "--version"))
        puts("phasectl " PHASE_VERSION);
    else if (is_option(argv[1], "-h", "--help"))
        status = command_run(&help_command, argc - 1, argv + 1);
    else if (strcmp(argv[1], "complete") == 0)
        complete(argv + 2);
    else
        status = command_run(find_command(argv[1]), argc - 1, argv + 1);
    must_flush();
    return status;
}
