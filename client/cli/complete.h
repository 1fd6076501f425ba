/* `phasectl complete WORD...`, which the scripts in client/completions call. */
#pragma once

#include "cli/command.h"

/*
 * `words` are those after "phasectl", up to the one being typed, and end with NULL. It prints
 * "files", "programs" or "words", and after "words" a line for each: the word, a tab and a hint.
 * It never starts a daemon.
 */
void complete(char **words);
