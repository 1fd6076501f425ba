/* Usage: kernel_watch COUNT INOTIFYWAIT. A wait begins before a save, and ends with its line. */
#include <signal.h>
#include <sys/prctl.h>

#include "tests/bench/programs/watch.h"

static FILE *lines;

static bool next_line_is(const char *expected) {
    char line[256];
    REQUIRE(fgets(line, sizeof(line), lines));
    return strcmp(line, expected) == 0;
}

static void save_and_wait(uint64_t unused) {
    save();
    REQUIRE(next_line_is(SAVED "\n"));
}

int main(int argc, char **argv) {
    int ends[2];

    REQUIRE(argc == 3 && pipe2(ends, O_CLOEXEC) == 0);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl(argv[2], argv[2], "-m", "-e", "close_write", "--format", "%w%f", WATCHED, NULL);
        _exit(127);
    }
    close(ends[1]);
    lines = fdopen(ends[0], "r");
    while (!next_line_is("Watches established.\n"))
        continue;
    waits_report(save_and_wait, parse_count(argv[1]), 0);
    return 0;
}
