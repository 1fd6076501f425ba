/*
 * Preloaded, it lets a test move a program's clocks. $SHIFTED_CLOCK is a file with two offsets in
 * nanoseconds: for the wall clock, and for the time since boot. The FIFO $SHIFTED_CLOCK_STEPS takes
 * the place of the timerfd through which the kernel tells of a step.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/macros.h"

#define OVERRIDE __attribute__((visibility("default")))

/* A 32-bit system has second calls, for times of 64 bits. */
#ifndef SYS_clock_gettime64
#define SYS_clock_gettime64 SYS_clock_gettime
#define SYS_timerfd_settime64 SYS_timerfd_settime
#endif

static const volatile uint64_t *offsets;

__attribute__((constructor)) static void map_offsets(void) {
    AUTO_CLOSE int fd = open(getenv("SHIFTED_CLOCK") ?: "", O_RDONLY);
    offsets = mmap(NULL, 2 * sizeof(*offsets), PROT_READ, MAP_SHARED, fd, 0);
    if (offsets == MAP_FAILED)
        abort();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved

OVERRIDE int clock_gettime(clockid_t clock, struct timespec *now) {
    int r = (int)syscall(SYS_clock_gettime64, clock, now);
    if (r == 0 && offsets && (clock == CLOCK_REALTIME || clock == CLOCK_BOOTTIME))
        *now = clock_timespec((uint64_t)now->tv_sec * NS_PER_S + (uint64_t)now->tv_nsec +
                              offsets[clock == CLOCK_BOOTTIME]);
    return r;
}

OVERRIDE int timerfd_create(int clock, int flags) {
    if (clock == CLOCK_REALTIME)
        return open(getenv("SHIFTED_CLOCK_STEPS") ?: "", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return (int)syscall(SYS_timerfd_create, clock, flags);
}

OVERRIDE int timerfd_settime(int fd, int flags, const struct itimerspec *value,
                             struct itimerspec *old) {
    if (flags & TFD_TIMER_CANCEL_ON_SET)
        return 0;
    return (int)syscall(SYS_timerfd_settime64, fd, flags, value, old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
