/* Usage: kernel_spawn COUNT LOOPS. Runs `/bin/true N` as xargs would, and does nothing else. */
#include <sys/wait.h>

#include "tests/bench/programs/bench.h"

static void await_success(void) {
    int status;
    REQUIRE(wait(&status) > 0 && status == 0);
}

static void run_true(size_t number) {
    char argument[32];

    snprintf(argument, sizeof(argument), "%zu", number);
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork): nothing is faster
        execl("/bin/true", "/bin/true", argument, NULL);
        _exit(1);
    }
    await_success();
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    size_t count = parse_count(argv[1]), loops = parse_count(argv[2]);
    for (size_t loop = 0; loop < loops; loop++) {
        if (fork() == 0) {
            for (size_t i = loop; i < count; i += loops)
                run_true(i);
            _exit(0);
        }
    }
    for (size_t loop = 0; loop < loops; loop++)
        await_success();
    return 0;
}
