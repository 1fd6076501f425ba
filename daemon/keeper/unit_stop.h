/*
 * `phased --stop-commands UNIT`. The service's own stop spares its commands, so a second unit runs
 * this when the manager goes down. It finds the keeper by its unit, whatever its state folder is.
 */
#pragma once

/* Returns the exit status. */
int unit_stop_main(const char *unit);
