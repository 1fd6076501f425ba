/* Without the system calls of Linux 5.6, timeouts and cancels would silently do nothing. */
#pragma once

#include "common/fault.h"

/* -ENOSYS if the kernel lacks one, or a seccomp filter denies it. */
int kernel_check(Fault *fault);
