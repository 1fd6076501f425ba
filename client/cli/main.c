#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/complete.h"
#include "cli/die.h"

static const Command *find_command(const char *name) {
    const Command *command = command_find(name);

    if (!command)
        die("unknown %s \"%s\"; see 'phasectl --help'", *name == '-' ? "option" : "command", name);
    return command;
}

static void print_overview(void) {
    puts("Usage: phasectl COMMAND [ARGUMENT...]\n"
         "       phasectl --help | --version\n\n"
         "Runs jobs on phased, Node.js's event loop as a service.\n\n"
         "Commands:");
    for (const CommandEntry *entry = command_entries(); entry; entry = entry->next)
        printf("  %-10s %s\n", entry->command->name, entry->command->summary);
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
