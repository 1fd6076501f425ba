/* The options of a phase_edit() wait until the job's definition has come. */
#pragma once

#include "lib/loop/handle.h"

bool edit_is(phase_t *phase, phase_id id);

/* As phase_set_option() and phase_set_stdin(). */
int edit_set_option(phase_t *phase, phase_id id, const char *name, const char *text);
int edit_set_stdin(phase_t *phase, phase_id id, const void *data, size_t size);
