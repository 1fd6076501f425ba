/* Version 0.1.0 of the daemon drops the fields that it does not know, so it must get none. */
#pragma once

#include "proto/fields.h"

/* -EOPNOTSUPP if such a daemon would lose a part of the request. */
int lenient_daemon_check(const Pb__Request *request, Fault *fault);
