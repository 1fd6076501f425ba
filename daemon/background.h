/* Leaving the caller behind: its session, its directory and its descriptors. */
#pragma once

/* Closes all but the standard descriptors. It must come before the daemon opens any. */
void background_drop_descriptors(void);

/* Returns in a new process. The old one exits once that is ready, or with its failure. */
int background_enter(void);

/* Lets go of the standard descriptors, and lets the old process exit. */
int background_ready(void);
