/* What may come next is read from the commands' descriptors, so a new one needs nothing here. */
#include "cli/complete.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/die.h"
#include "proto/reference.h"
#include "proto/schema.h"

enum {
    TIMEOUT_SECONDS = 2 /* a daemon that is stuck must not freeze the shell */
};

/* The word being typed. Its first `kept` bytes, such as "--queue=", are settled. */
typedef struct Typed {
    const char *word;
    size_t kept;
} Typed;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool has_control_character(const char *text) {
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (iscntrl(*c) || (c[0] == 0xc2 && c[1] < 0xa0))
            return true;
    return false;
}

static void offer(Typed typed, const char *word, const char *hint) {
    if (*word && starts_with(word, typed.word + typed.kept) && !has_control_character(word))
        printf("%.*s%s\t%s\n", (int)typed.kept, typed.word, word, hint);
}

static void offer_job(phase_t *phase, const phase_event *event, void *context) {
    const Typed *typed = context;
    EnumName state = enum_name(&pb__state__descriptor, (int)event->state);

    offer(*typed, reference_of(event->job).text, state.text);
    offer(*typed, phase_text(event, "name"), state.text);
}

static void offer_queue(phase_t *phase, const phase_event *event, void *context) {
    offer(*(const Typed *)context, phase_text(event, "name"), "queue");
}

static void offer_stored(Typed typed, bool queues) {
    phase_t *phase = phase_new(PHASE_NO_START | PHASE_UNORDERED);

    must_flush();
    alarm(TIMEOUT_SECONDS);
    if (queues)
        phase_queue(phase, NULL, offer_queue, &typed);
    else
        phase_list(phase, offer_job, &typed);
    phase_run(phase);
    phase_close(phase);
}

static void offer_states(Typed typed) {
    const char *comma = strrchr(typed.word, ',');
    if (comma)
        typed.kept = (size_t)(comma + 1 - typed.word);
    for (int state = 0; state < (int)pb__state__descriptor.n_values; state++)
        offer(typed, enum_name(&pb__state__descriptor, state).text, "state");
}

static void offer_each(Typed typed, const char *const words[], const char *hint) {
    for (; *words; words++)
        offer(typed, *words, hint);
}

static void offer_signals(Typed typed) {
    for (int number = 1; sigabbrev_np(number); number++)
        offer(typed, sigabbrev_np(number), sigdescr_np(number));
}

static void offer_options(Typed typed, const Command *command) {
    Option options[OPTIONS_MOST];

    puts("words");
    command_list_options(command, options);
    for (const Option *option = options; option->name; option++) {
        char word[64];
        snprintf(word, sizeof(word), "--%s", option->name);
        offer(typed, word, option->help);
    }
}

/* `what` is the value's name in --help. */
static void offer_values(Typed typed, const char *what) {
    bool is_path = starts_with(what, "FILE") || starts_with(what, "PATH") ||
                   starts_with(what, "DIR") || starts_with(what, "PLAN");

    puts(is_path ? "files" : "words");
    if (starts_with(what, "JOB") || starts_with(what, "QUEUE"))
        offer_stored(typed, starts_with(what, "QUEUE"));
    else if (starts_with(what, "STATE"))
        offer_states(typed);
    else if (starts_with(what, "SIGNAL"))
        offer_signals(typed);
    else if (starts_with(what, "WHEN"))
        offer_each(typed, (const char *const[]){"always", "on-failure", NULL}, "restart");
}

/* Its usage from the first operand on, past options such as "[--attempt N]". */
static const char *first_operand(const Command *command) {
    const char *usage = command->usage;
    while (starts_with(usage, "[-") || starts_with(usage, "[OPTION")) {
        usage = strchrnul(usage, ']');
        usage += strspn(usage, "] ");
    }
    return strcmp(command->name, "queue") == 0 ? "QUEUE" : usage + strspn(usage, "[");
}

/* The name of the value that an option takes, spelt "--name" or "--name=..."; else "". */
static const char *long_value(const Command *command, const char *word) {
    size_t length = strcspn(word, "=");
    Option options[OPTIONS_MOST];

    command_list_options(command, options);
    for (const Option *option = options; option->name; option++)
        if (option->value && starts_with(word, "--") && length == 2 + strlen(option->name) &&
            starts_with(word + 2, option->name))
            return option->value;
    return "";
}

/* The name of the value that must follow a word such as "--name", "-j" or "-kj"; else "". */
static const char *awaited_value(const Command *command, const char *word) {
    Option options[OPTIONS_MOST];

    if (starts_with(word, "--"))
        return strchr(word, '=') ? "" : long_value(command, word);
    command_list_options(command, options);
    for (const char *letter = word + 1; *letter; letter++)
        for (const Option *option = options; option->name; option++)
            if (option->value && option_letter(option) == *letter)
                return letter[1] ? "" : option->value;
    return "";
}

static void complete_arguments(const Command *command, char **words) {
    const char *operand = first_operand(command), *awaited = "";
    bool has_program = strstr(operand, "COMMAND");
    size_t program_at = starts_with(operand, "COMMAND") ? 0 : 1;
    bool options_ended = false;
    size_t operands = 0;

    for (; words[1]; words++) {
        if (*awaited)
            awaited = "";
        else if (options_ended || **words != '-')
            operands++;
        else if (strcmp(*words, "--") == 0)
            options_ended = true;
        else
            awaited = awaited_value(command, *words);
        options_ended |= has_program && operands > program_at;
    }

    Typed typed = {*words, 0};
    const char *equals = strchr(typed.word, '=');
    bool is_option = !options_ended && *typed.word == '-';
    if (*awaited)
        offer_values(typed, awaited);
    else if (is_option && equals)
        offer_values((Typed){typed.word, (size_t)(equals + 1 - typed.word)},
                     long_value(command, typed.word));
    else if (is_option)
        offer_options(typed, command);
    else if (has_program && operands == program_at)
        puts("programs");
    else if (operands == 0 || starts_with(operand, "JOB..."))
        offer_values(typed, operand);
    else
        puts("files");
}

void complete(char **words) {
    if (words[0] && words[1] && strcmp(words[0], "help") == 0)
        words++;
    if (words[0] && words[1]) {
        const Command *command = command_find(words[0]);
        if (command)
            complete_arguments(command, words + 1);
        return;
    }

    Typed typed = {words[0] ? words[0] : "", 0};
    puts("words");
    for (const CommandEntry *entry = command_entries(); entry; entry = entry->next)
        offer(typed, entry->command->name, entry->command->summary);
    if (*typed.word == '-') {
        offer(typed, "--help", "List the commands");
        offer(typed, "--version", "Show the version");
    }
}
