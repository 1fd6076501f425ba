#include "cli/command.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/die.h"
#include "cli/stray.h"
#include "common/duration.h"

static const Option help_option = {"help", 'h', NULL, "Show this help"};

struct Arguments {
    const Command *command;
    int count;
    char **words;

    /* The command's options as getopt_long() wants them. */
    struct option long_options[OPTIONS_MOST + 1];
    char letters[2 * OPTIONS_MOST + 3];
    size_t option_count;

    /* The last option that was read, and the index of the word after it. */
    const Option *last;
    const char *last_value;
    int last_end;
};

static void add_option(Arguments *arguments, const Option *option) {
    assert(arguments->option_count < OPTIONS_MOST);
    arguments->long_options[arguments->option_count++] = (struct option){
        option->name, option->value ? required_argument : no_argument, NULL, option->key};
    if (option->key < OPTION_LONG_ONLY)
        sprintf(strchr(arguments->letters, '\0'), "%c%s", option->key, option->value ? ":" : "");
}

int command_run(const Command *command, int argc, char **argv) {
    /* The colon keeps getopt_long() from printing users' text raw. */
    Arguments arguments = {.command = command, .count = argc, .words = argv};
    snprintf(arguments.letters, sizeof(arguments.letters), "%s:", command->takes_argv ? "+" : "");
    for (const Option *option = command->options; option && option->name; option++)
        add_option(&arguments, option);
    add_option(&arguments, &help_option);

    if (!command->options)
        arguments_option(&arguments);
    return command->run(&arguments);
}

static void print_option(const Option *option) {
    char spelling[64];
    snprintf(spelling, sizeof(spelling), "--%s %s", option->name,
             option->value ? option->value : "");
    if (option->key < OPTION_LONG_ONLY)
        printf("  -%c, ", option->key);
    else
        printf("%6s", "");
    printf("%-20s %s\n", spelling, option->help);
}

void command_print_help(const Command *command) {
    printf("Usage: phasectl %s%s%s\n\n%s\n\nOptions:\n", command->name, *command->usage ? " " : "",
           command->usage, command->help);
    for (const Option *option = command->options; option && option->name; option++)
        print_option(option);
    print_option(&help_option);
}

void arguments_refuse(const Arguments *arguments, const char *format, ...) {
    char cause[256];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof(cause), format, values);
    va_end(values);
    die("%s; see 'phasectl %s --help'", cause, arguments->command->name);
}

static void remember_option(Arguments *arguments, int key) {
    arguments->last = arguments->command->options;
    while (arguments->last->key != key)
        arguments->last++;
    arguments->last_value = optarg;
    arguments->last_end = optind;
}

int arguments_option(Arguments *arguments) {
    int before = optind;
    int key = getopt_long(arguments->count, arguments->words, arguments->letters,
                          arguments->long_options, NULL);
    const char *word = arguments->words[optind - 1];

    switch (key) {
    case 'h':
        command_print_help(arguments->command);
        must_flush();
        exit(EXIT_SUCCESS);
    case ':':
        arguments_refuse(arguments, "%s needs a value", word);
    case '?':
        if (optind == before || strncmp(word, "--", 2) != 0)
            arguments_refuse(arguments, "unknown option -%c", optopt);
        arguments_refuse(arguments, optopt ? "%s: that option takes no value" : "unknown option %s",
                         word);
    case -1:
        return 0;
    default:
        remember_option(arguments, key);
        return key;
    }
}

uint64_t arguments_duration(const Arguments *arguments, const char *option) {
    uint64_t ns;
    Fault fault;
    if (duration_parse(optarg, &ns, &fault) < 0)
        arguments_refuse(arguments, "%s: %s", option, fault.message);
    return ns;
}

uint64_t arguments_timeout(const Arguments *arguments) {
    uint64_t ns = arguments_duration(arguments, "--timeout");
    if (ns == 0)
        arguments_refuse(arguments, "--timeout must be longer than zero");
    return ns;
}

int64_t arguments_integer(const Arguments *arguments, const char *option, int64_t least,
                          int64_t most) {
    char *end;
    int64_t number = strtoll(optarg, &end, 10);
    if (end == optarg || end[strspn(end, " \t\r\n")] || number < least || number > most)
        arguments_refuse(arguments,
                         "%s needs a whole number from %" PRId64 " to %" PRId64 ", not \"%.60s\"",
                         option, least, most, optarg);
    return number;
}

uint32_t arguments_number(const Arguments *arguments, const char *option, uint32_t most) {
    return (uint32_t)arguments_integer(arguments, option, 1, most);
}

char *arguments_text(const Arguments *arguments, const char *option) {
    if (!*optarg)
        arguments_refuse(arguments, "the value of %s is empty", option);
    return optarg;
}

char **arguments_rest(Arguments *arguments, size_t *ret_count) {
    char **rest = arguments->words + optind;
    *ret_count = (size_t)(arguments->count - optind);
    optind = arguments->count;
    return rest;
}

char **arguments_command(Arguments *arguments, bool for_shell, size_t *ret_count) {
    const Option *option = arguments->last;
    bool follows_value = option && option->value && arguments->last_end == optind;
    char **words = arguments_rest(arguments, ret_count);

    if (*ret_count == 0 && !for_shell)
        arguments_refuse(arguments, "a command is needed, after -- or as -c 'STRING'");
    if (*ret_count > 0 && follows_value &&
        stray_follows(option, arguments->last_value, words, *ret_count, for_shell))
        arguments_refuse(arguments,
                         "--%s takes one value, but \"%.60s\" follows it. Quote a value that has "
                         "spaces or wildcards, or put -- before %s",
                         option->name, words[0], for_shell ? "the operands" : "the command");
    return words;
}

const char *arguments_optional(Arguments *arguments) {
    return optind < arguments->count ? arguments->words[optind++] : NULL;
}

const char *arguments_operand(Arguments *arguments, const char *what) {
    const char *operand = arguments_optional(arguments);
    if (!operand)
        arguments_refuse(arguments, "%s needs %s", arguments->command->name, what);
    return operand;
}

const char *arguments_before_command(Arguments *arguments, const char *what) {
    if (strcmp(arguments->words[optind - 1], "--") == 0)
        arguments_refuse(arguments, "%s needs %s before --", arguments->command->name, what);
    return arguments_operand(arguments, what);
}

void arguments_end(Arguments *arguments) {
    if (optind < arguments->count)
        arguments_refuse(arguments, "unexpected argument \"%s\"", arguments->words[optind]);
}
