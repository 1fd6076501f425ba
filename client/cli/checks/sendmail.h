#pragma once

#include "cli/checks/program.h"

/* In the places where the daemon's mail hook looks for it. */
static inline bool sendmail_exists(void) {
    return program_exists("sendmail") || program_exists("/usr/sbin/sendmail") ||
           program_exists("/usr/lib/sendmail");
}
