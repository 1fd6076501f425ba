/* A command is one descriptor, which its own file defines with COMMAND(). */
#pragma once

#include <getopt.h>
#include <phase.h>
#include <stdint.h>
#include <stdnoreturn.h>

#include "common/macros.h"

typedef struct Arguments Arguments;

typedef struct Option {
    const char *name;
    int key;           /* its letter, or from OPTION_LONG_ONLY on */
    const char *value; /* what --help calls its value; NULL if it takes none */
    const char *help;
} Option;

enum {
    OPTION_LONG_ONLY = 256,
    OPTION_OF_LIBRARY = 1024, /* plus its index in libphase's table */
    OPTIONS_MOST = 96,
};

// clang-format off
/* In a list of options, it stands for those of libphase's table that `Command.takes`. */
#define LIBRARY_OPTIONS {"", OPTION_OF_LIBRARY, NULL, NULL}
// clang-format on

typedef struct Command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *help;
    const Option *options;            /* ends with one that has no name; NULL if there is none */
    int (*run)(Arguments *arguments); /* returns the exit status */
    phase_command takes;
    bool takes_argv; /* its options end at the first operand */
} Command;

/* The tasks under which --help lists the commands, in this order. */
typedef enum CommandGroup {
    GROUP_RUN,
    GROUP_LOOK,
    GROUP_STEER,
    GROUP_FILE,
    GROUP_QUEUES,
    GROUP_EVENTS,
    GROUP_DAEMON,
} CommandGroup;

typedef struct CommandEntry {
    const Command *command;
    CommandGroup group;
    struct CommandEntry *next;
} CommandEntry;

/* Defines a command and registers it: COMMAND(list, GROUP_LOOK) = {.name = "list", ...}; */
#define COMMAND(identifier, its_group)                                                        \
    static const Command identifier##_command;                                                \
    __attribute__((constructor)) static void register_##identifier(void) {                    \
        static CommandEntry entry = {.command = &identifier##_command, .group = (its_group)}; \
        command_register(&entry);                                                             \
    }                                                                                         \
    static const Command identifier##_command

void command_register(CommandEntry *entry);

/* The first of all commands, which are in order of group and then of name. */
const CommandEntry *command_entries(void);

/* NULL if there is none of that name. */
const Command *command_find(const char *name);

/* `argv` starts with the command's name. */
int command_run(const Command *command, int argc, char **argv);
void command_print_help(const Command *command);

/* Ends a line of help that has reached `column`. On a terminal it wraps to that column. */
void command_print_beside(int column, const char *text);

/* All of its options, with --help last and one that has no name after that. */
void command_list_options(const Command *command, Option all[static OPTIONS_MOST]);

/* 0 if it has none. */
int option_letter(const Option *option);

/* An option as it was given. */
typedef struct Given {
    const Option *option; /* NULL once it has been withdrawn */
    const char *text;     /* NULL if it takes no value */
} Given;

/* The next option's key, with its value in `optarg`, or 0. It deals with --help and bad usage. */
int arguments_option(Arguments *arguments);

/* Reads all options, for the calls below. */
void arguments_read(Arguments *arguments);

/* The last use of an option, or NULL. The second refuses more than one. */
Given *arguments_given(const Arguments *arguments, const char *name);
Given *arguments_given_once(const Arguments *arguments, const char *name);

/* The use of the same option before that one, or NULL. */
Given *arguments_given_before(const Arguments *arguments, const Given *later);

/* The value of its last use, or NULL. It refuses an empty one. */
const char *arguments_value(const Arguments *arguments, const char *name);

/* The option that says when, or NULL. */
const phase_option *arguments_trigger(const Arguments *arguments);

/* Gives the job the options that are libphase's, and refuses those that it does. */
void arguments_apply(const Arguments *arguments, phase_id job);

/* Once the options are read: the next operand or NULL, one that must be there, and no more. */
const char *arguments_optional(Arguments *arguments);
const char *arguments_operand(Arguments *arguments, const char *what);
void arguments_end(Arguments *arguments);

/* With `takes_argv`: an operand that must stand before any "--". More options may follow it. */
const char *arguments_before_command(Arguments *arguments, const char *what);

/* All the operands that are left, which end with NULL. It does not take them. */
char **arguments_rest(const Arguments *arguments, size_t *ret_count);

/*
 * The same, where they are a command, or with `for_shell` the operands of -c. It refuses words that
 * may be meant for the option before them.
 */
char **arguments_command(Arguments *arguments, bool for_shell, size_t *ret_count);

/* The value of the option that was just read. It is refused, under that name, unless it fits. */
uint64_t arguments_duration(const Arguments *arguments, const char *option);
uint32_t arguments_number(const Arguments *arguments, const char *option, uint32_t most);

/* Refuses an empty one, as an unset shell variable gives, which would mean "any" or "none". */
char *arguments_text(const Arguments *arguments, const char *option);

noreturn void arguments_refuse(const Arguments *arguments, const char *format, ...) PRINTF(2);
