#include "cli/command.h"

#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/checks/spelling.h"
#include "cli/checks/stray.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/text.h"
#include "common/duration.h"

struct Arguments {
    const Command *command;
    int count;
    char **words;
    Option options[OPTIONS_MOST];

    /* The same as getopt_long() wants them. */
    struct option long_options[OPTIONS_MOST];
    char letters[2 * OPTIONS_MOST + 3];

    Given *given;
    size_t given_count;
    int given_end; /* the index of the word after the last of those */
};

static CommandEntry *entries;

static bool comes_before(const CommandEntry *one, const CommandEntry *other) {
    if (one->group != other->group)
        return one->group < other->group;
    return strcmp(one->command->name, other->command->name) < 0;
}

void command_register(CommandEntry *entry) {
    CommandEntry **place = &entries;

    while (*place && comes_before(*place, entry))
        place = &(*place)->next;
    entry->next = *place;
    *place = entry;
}

const CommandEntry *command_entries(void) {
    return entries;
}

const Command *command_find(const char *name) {
    for (const CommandEntry *entry = entries; entry; entry = entry->next)
        if (strcmp(entry->command->name, name) == 0)
            return entry->command;
    return NULL;
}

/* Of the library's options, only --jobs has one. */
int option_letter(const Option *option) {
    if (option->key < OPTION_LONG_ONLY)
        return option->key;
    return strcmp(option->name, "jobs") == 0 ? 'j' : 0;
}

void command_list_options(const Command *command, Option all[static OPTIONS_MOST]) {
    const phase_option *row;
    size_t count = 0;

    for (const Option *option = command->options; option && option->name; option++) {
        if (option->key != OPTION_OF_LIBRARY) {
            all[count++] = *option;
            continue;
        }
        for (int i = 0; (row = phase_option_at((size_t)i)); i++)
            if (row->commands & command->takes)
                all[count++] = (Option){row->name, OPTION_OF_LIBRARY + i, row->value, row->help};
    }
    assert(count + 2 <= OPTIONS_MOST);
    all[count++] = (Option){"help", 'h', NULL, "Show this help"};
    all[count] = (Option){0};
}

int command_run(const Command *command, int argc, char **argv) {
    Arguments arguments = {.command = command, .count = argc, .words = argv};

    /* The colon keeps getopt_long() from printing users' text raw. */
    char *letters = stpcpy(arguments.letters, command->takes_argv ? "+:" : ":");
    command_list_options(command, arguments.options);
    for (size_t i = 0; arguments.options[i].name; i++) {
        const Option *option = &arguments.options[i];
        arguments.long_options[i] = (struct option){
            option->name, option->value ? required_argument : no_argument, NULL, option->key};
        if (!option_letter(option))
            continue;
        *letters++ = (char)option_letter(option);
        letters = stpcpy(letters, option->value ? ":" : "");
    }

    if (!command->options)
        arguments_option(&arguments);
    int status = command->run(&arguments);
    free(arguments.given);
    return status;
}

void command_print_beside(int column, const char *text) {
    size_t columns = text_columns(STDOUT_FILENO);
    size_t room = columns - MIN((size_t)column, columns);
    const char *space;

    while (strlen(text) > room && (space = memrchr(text, ' ', room + 1))) {
        printf("%.*s\n%*s", (int)(space - text), text, column, "");
        text = space + 1;
    }
    puts(text);
}

static void print_option(const Option *option) {
    char spelling[64];
    snprintf(spelling, sizeof(spelling), "--%s %s", option->name,
             option->value ? option->value : "");
    char letter[sizeof("-x,")] = "";
    if (option_letter(option))
        snprintf(letter, sizeof(letter), "-%c,", option_letter(option));
    int column = printf("  %3s %-20s ", letter, spelling);
    command_print_beside(column, option->help);
}

void command_print_help(const Command *command) {
    Option options[OPTIONS_MOST];

    command_list_options(command, options);
    printf("Usage: phasectl %s%s%s\n\n%s\n\nOptions:\n", command->name, *command->usage ? " " : "",
           command->usage, command->help);
    for (const Option *option = options; option->name; option++)
        print_option(option);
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
    const Option *option = arguments->options;

    while (option->key != key && option_letter(option) != key)
        option++;
    if (powerof2(arguments->given_count))
        arguments->given =
            must(reallocarray(arguments->given, 2 * arguments->given_count + 1, sizeof(Given)));
    arguments->given[arguments->given_count++] = (Given){option, option->value ? optarg : NULL};
    arguments->given_end = optind;
}

/* getopt_long() takes the start of a name for the name, unless several start so. */
static noreturn void refuse_long_option(const Arguments *arguments, const char *word) {
    char name[64], starting_so[160] = "";
    Spelling spelling = {.typed = name};

    snprintf(name, sizeof(name), "%.*s", (int)strcspn(word + 2, "="), word + 2);
    for (const Option *option = arguments->options; option->name; option++) {
        size_t used = strlen(starting_so);
        if (*name && strncmp(option->name, name, strlen(name)) == 0)
            snprintf(starting_so + used, sizeof(starting_so) - used, "%s--%s", used ? " or " : "",
                     option->name);
        spelling_offer(&spelling, option->name);
    }
    if (*starting_so)
        die("ambiguous option --%s; did you mean %s?", name, starting_so);
    if (spelling.best)
        die("unknown option --%s; did you mean --%s?", name, spelling.best);
    arguments_refuse(arguments, "unknown option %s", word);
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
        if (optopt)
            arguments_refuse(arguments, "%s: that option takes no value", word);
        refuse_long_option(arguments, word);
    case -1:
        return 0;
    default:
        remember_option(arguments, key);
        return key;
    }
}

void arguments_read(Arguments *arguments) {
    while (arguments_option(arguments))
        continue;
}

static Given *find_given(const Arguments *arguments, const char *name, size_t before) {
    for (size_t i = before; i-- > 0;)
        if (arguments->given[i].option && strcmp(arguments->given[i].option->name, name) == 0)
            return &arguments->given[i];
    return NULL;
}

Given *arguments_given(const Arguments *arguments, const char *name) {
    return find_given(arguments, name, arguments->given_count);
}

Given *arguments_given_before(const Arguments *arguments, const Given *later) {
    return find_given(arguments, later->option->name, (size_t)(later - arguments->given));
}

Given *arguments_given_once(const Arguments *arguments, const char *name) {
    Given *last = arguments_given(arguments, name);

    if (!last || !arguments_given_before(arguments, last))
        return last;
    if (last->option->key < OPTION_LONG_ONLY)
        arguments_refuse(arguments, "-%c is given twice", last->option->key);
    arguments_refuse(arguments, "--%s is given twice", name);
}

const char *arguments_value(const Arguments *arguments, const char *name) {
    const Given *given = arguments_given(arguments, name);

    if (given && !*given->text)
        arguments_refuse(arguments, "the value of --%s is empty", name);
    return given ? given->text : NULL;
}

static const phase_option *row_of(const Given *given) {
    if (!given->option || given->option->key < OPTION_OF_LIBRARY)
        return NULL;
    return phase_option_at((size_t)(given->option->key - OPTION_OF_LIBRARY));
}

const phase_option *arguments_trigger(const Arguments *arguments) {
    for (size_t i = 0; i < arguments->given_count; i++) {
        const phase_option *row = row_of(&arguments->given[i]);
        if (row && row->flags & PHASE_OPTION_TRIGGER)
            return row;
    }
    return NULL;
}

void arguments_apply(const Arguments *arguments, phase_id job) {
    phase_t *phase = jobs_handle();

    for (size_t i = 0; i < arguments->given_count; i++)
        if (row_of(&arguments->given[i]))
            phase_set_option(phase, job, arguments->given[i].option->name,
                             arguments->given[i].text);
    phase_check_options(phase, job);
    if (phase_error(phase))
        arguments_refuse(arguments, "%s", phase_error(phase));
}

uint64_t arguments_duration(const Arguments *arguments, const char *option) {
    uint64_t ns;
    Fault fault;
    if (duration_parse(optarg, &ns, &fault) < 0)
        arguments_refuse(arguments, "%s: %s", option, fault.message);
    return ns;
}

uint32_t arguments_number(const Arguments *arguments, const char *option, uint32_t most) {
    char *end;
    int64_t number = strtoll(optarg, &end, 10);
    if (end == optarg || end[strspn(end, " \t\r\n")] || number < 1 || number > most)
        arguments_refuse(arguments, "%s needs a whole number from 1 to %" PRIu32 ", not \"%.60s\"",
                         option, most, optarg);
    return (uint32_t)number;
}

char *arguments_text(const Arguments *arguments, const char *option) {
    if (!*optarg)
        arguments_refuse(arguments, "the value of %s is empty", option);
    return optarg;
}

char **arguments_rest(const Arguments *arguments, size_t *ret_count) {
    *ret_count = (size_t)(arguments->count - optind);
    return arguments->words + optind;
}

char **arguments_command(Arguments *arguments, bool for_shell, size_t *ret_count) {
    const Given *last = arguments->given ? &arguments->given[arguments->given_count - 1] : NULL;
    bool follows_value = last && last->option && last->text && arguments->given_end == optind;
    char **words = arguments_rest(arguments, ret_count);

    if (*ret_count == 0 && !for_shell)
        arguments_refuse(arguments, "a command is needed, after -- or as -c 'STRING'");
    if (*ret_count > 0 && follows_value &&
        stray_follows(last->option, last->text, words, *ret_count, for_shell))
        arguments_refuse(arguments,
                         "--%s takes one value, but \"%.60s\" follows it. Quote a value that has "
                         "spaces or wildcards, or put -- before %s",
                         last->option->name, words[0], for_shell ? "the operands" : "the command");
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
