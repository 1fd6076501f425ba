#pragma once

/*
 * Asks the scheduler for short, frequent turns for this thread: the same share of a busy processor,
 * but sooner after a wake-up. Children do not inherit it, and Linux before 6.12 ignores it.
 */
void scheduler_shorten_slice(void);
