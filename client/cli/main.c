#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "cli/complete.h"
#include "cli/die.h"

static const Command command_help;

static const Command *const commands[] = {
    &command_add,    &command_run_attached, &command_wait,     &command_list,   &command_show,
    &command_log,    &command_cancel,       &command_retry,    &command_remove, &command_queue,
    &command_put,    &command_work,         &command_submit,   &command_emit,   &command_events,
    &command_status, &command_trace,        &command_shutdown, &command_help,
};

static const Command *find_command(const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    die("unknown %s \"%s\"; see 'phasectl --help'", *name == '-' ? "option" : "command", name);
}

static void print_overview(void) {
    puts("Usage: phasectl COMMAND [ARGUMENT...]\n"
         "       phasectl --help | --version\n\n"
         "Runs jobs on phased, Node.js's event loop as a service.\n\n"
         "Commands:");
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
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

static const Command command_help = {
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
        status = command_run(&command_help, argc - 1, argv + 1);
    else if (strcmp(argv[1], "complete") == 0)
        complete(commands, ARRAY_SIZE(commands), argv + 2);
    else
        status = command_run(find_command(argv[1]), argc - 1, argv + 1);
    must_flush();
    return status;
}
