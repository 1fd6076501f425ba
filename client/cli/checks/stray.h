/* Tells a command from the further values that a glob or a lack of quotes gave an option. */
#pragma once

#include "cli/command.h"

/*
 * Whether the first of `words`, which follow `option` and its `value` with no "--" between, may be
 * meant for that option. With `for_shell` they are operands of -c, and name no program.
 */
bool stray_follows(const Option *option, const char *value, char **words, size_t count,
                   bool for_shell);
