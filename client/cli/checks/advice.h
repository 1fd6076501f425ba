/* Tells the user, once for each state folder, if schedules would stand still after a logout. */
#pragma once

#include <phase.h>

void advise_on_schedules(phase_manager manager);
