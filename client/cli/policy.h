/* The options that say how a stored job is run, read into its description. */
#pragma once

#include "cli/command.h"
#include "proto/frame.h"

/* Above the keys of any command's own options, and of triggers. */
enum {
    POLICY_QUEUE = 3 * OPTION_LONG_ONLY,
    POLICY_NAME,
    POLICY_REPLACE,
    POLICY_PRIORITY,
    POLICY_TIMEOUT,
    POLICY_RETRY,
    POLICY_BACKOFF,
    POLICY_AFTER,
    POLICY_AFTER_ANY,
};

/* For a command's list of options. */
// clang-format off
#define POLICY_OPTIONS \
    {"queue", POLICY_QUEUE, "QUEUE", "In place of \"default\"; a new one has a limit of 1"}, \
    {"name", POLICY_NAME, "NAME", "Serves wherever its id does"}, \
    {"replace", POLICY_REPLACE, NULL, "Cancel a different job that has that name"}, \
    {"priority", POLICY_PRIORITY, "N", "Higher goes first; 0 by default"}, \
    {"timeout", POLICY_TIMEOUT, "DURATION", "End each attempt after that long"}, \
    {"retry", POLICY_RETRY, "N", "Further attempts, unless one ends ok"}, \
    {"backoff", POLICY_BACKOFF, "DURATION", "Before the first retry, then doubled; 1s by default"}, \
    {"after", POLICY_AFTER, "JOB", "Once JOB has ended ok, else never; may be repeated"}, \
    {"after-any", POLICY_AFTER_ANY, "JOB", "Once JOB has ended in any way; may be repeated"}
// clang-format on

/* Takes the option that was just read. False if it is not one of POLICY_OPTIONS. */
bool policy_read_option(Pb__Exec *exec, const Arguments *arguments, int key);

/* Once all the options are read. It refuses those that make no sense together. */
void policy_finish(const Pb__Exec *exec, const Arguments *arguments);
void policy_free(Pb__Exec *exec);
