/*
 * Preloaded into a server, this makes each sync take SYNC_NS longer, and counts it as one byte in
 * the file SYNC_TALLY.
 */
#include <fcntl.h>
#include <sys/syscall.h>

#include "tests/bench/programs/bench.h"

static int sync_slowly(long call, int fd) {
    const char *delay = getenv("SYNC_NS"), *path = getenv("SYNC_TALLY");
    REQUIRE(delay && path);
    int tally = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    REQUIRE(write(tally, ".", 1) == 1);
    close(tally);
    for (struct timespec left = clock_timespec(parse_count(delay)); nanosleep(&left, &left) < 0;)
        continue;
    return (int)syscall(call, fd);
}

#pragma GCC visibility push(default)

int fsync(int fd) {
    return sync_slowly(SYS_fsync, fd);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved
int fdatasync(int fd) {
    return sync_slowly(SYS_fdatasync, fd);
}
