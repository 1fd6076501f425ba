/* What phasectl works out about a trigger's times by itself, with no daemon. */
#pragma once

#include "cli/trigger.h"

/* Checks --at, --cron, --tz and --from. It turns --at into an absolute time, and says which. */
void calendar_resolve(Trigger *trigger, const Arguments *arguments);

/* Under --dry-run, prints the next firings and exits. */
void calendar_exit_if_dry(const Trigger *trigger);
