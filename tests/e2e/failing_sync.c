/* Preloaded, it fails each fdatasync(2) for as long as the file $FAILING_SYNC exists. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved
int fdatasync(int fd) {
    if (access(getenv("FAILING_SYNC") ?: "", F_OK) < 0)
        return (int)syscall(SYS_fdatasync, fd);
    errno = EIO;
    return -1;
}
