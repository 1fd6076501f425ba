/* Tells the user, once for each state folder, if schedules would stand still after a logout. */
#pragma once

#include "lib/connection.h"

void advise_on_schedules(const Connection *connection);
