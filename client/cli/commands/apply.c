/* The jobs file: making the daemon match one, and printing one that matches the daemon. */
#include <stdio.h>

#include "cli/checks/advice.h"
#include "cli/command.h"
#include "cli/die.h"
#include "cli/jobs.h"
#include "cli/output/text.h"
#include "proto/schema.h"

static void print_change(phase_t *phase, const phase_event *event, void *context) {
    int verb = (int)phase_number(event, "verb");
    const char *name = phase_text(event, "name"), *parent = phase_text(event, "skipped_for");
    bool *added = context;

    *added |= verb == PB__APPLIED__VERB__VERB_ADD;
    printf("%s ", enum_name(&pb__applied__verb__descriptor, verb).text);
    text_print(stdout, name, strlen(name), TEXT_WHOLE);
    putchar('\n');
    if (!*parent)
        return;
    must_flush();
    complain("warning: %s is skipped, since %s did not end ok; 'phasectl retry %s' runs both", name,
             parent, parent);
}

static void show_warning(phase_t *phase, const phase_event *event, void *context) {
    event_show_warning(event);
}

static int run_apply(Arguments *arguments) {
    bool added = false;

    arguments_read(arguments);
    const char *path = arguments_operand(arguments, "a jobs file");
    bool dry_run = arguments_given(arguments, "dry-run");
    arguments_end(arguments);

    phase_id job = jobs_require(phase_apply(jobs_handle(), path, dry_run, print_change, &added));
    phase_finally(jobs_handle(), job, show_warning);
    jobs_run();
    if (added && !dry_run)
        advise_on_schedules(phase_managed_by(jobs_handle()));
    return EXIT_SUCCESS;
}

COMMAND(apply, GROUP_FILE) = {
    .name = "apply",
    .summary = "Make the daemon match a jobs file",
    .usage = "[--dry-run] FILE",
    .help = "Adds, updates and removes jobs until they match FILE, all at once or not at all,\n"
            "and prints each change. It removes only jobs that came from FILE. Its YAML has\n"
            "\"jobs\", and may have \"defaults\" and \"queues\". Their keys are the long options\n"
            "of add and queue, with \"run\" for the command. Jobs run in FILE's folder, in a\n"
            "clean environment.",
    .options =
        (const Option[]){
            {"dry-run", OPTION_LONG_ONLY, NULL, "Only print what would change"},
            {0},
        },
    .run = run_apply,
};

static void print_file(phase_t *phase, const phase_event *event, void *context) {
    fwrite(event->data, 1, event->size, stdout);
}

static int run_export(Arguments *arguments) {
    arguments_read(arguments);
    arguments_end(arguments);
    jobs_require(phase_export(jobs_handle(), print_file, NULL));
    jobs_run();
    return EXIT_SUCCESS;
}

COMMAND(export, GROUP_FILE) = {
    .name = "export",
    .summary = "Print the schedules, services and queues as a jobs file",
    .usage = "",
    .help = "Prints the live schedules and services, and the queues, as a file for apply.\n"
            "Variables that a job has only inherited are left out: give it those that it\n"
            "needs in \"env\". A job that has no name is called job-ID.",
    .run = run_export,
};
