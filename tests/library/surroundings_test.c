/* What a command inherits from the process that calls phase_exec(). */
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixture.h"

static void say_output(phase_t *phase, const phase_event *event, void *context) {
    note(event->data);
}

static void run(const char *script) {
    phase_id job = phase_exec(loop, (const char *[]){"sh", "-c", script, NULL}, say_output, NULL);
    ck_assert_int_eq(phase_set_queue(loop, job, "serial"), 0);
}

START_TEST(each_command_has_the_limits_and_priority_of_its_call) {
    ck_assert_int_eq(setpriority(PRIO_PROCESS, 0, 19), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 300}), 0);
    run("printf %s $(nice)/$(ulimit -n)");
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 300}), 0);
    run("printf %s $(ulimit -n)");
    phase_stat(loop, ".", NULL, NULL);
    run("printf %s $(ulimit -n)");
    ASSERT_RUN(0, "19/100 200 200");
}

START_TEST(the_directory_is_as_pwd_spells_it) {
    char base[PATH_MAX], spelled[2 * PATH_MAX];

    ck_assert_ptr_nonnull(getcwd(base, sizeof(base)));
    snprintf(spelled, sizeof(spelled), "%s/current", base);
    ck_assert(mkdir("old", S_IRWXU) == 0 && mkdir("new", S_IRWXU) == 0);
    ck_assert(symlink("old", "current") == 0 && chdir("current") == 0);
    setenv("PWD", spelled, 1);
    run("printf %s $(basename \"$(pwd -P)\")");
    ck_assert(chdir(base) == 0 && unlink("current") == 0 && symlink("new", "current") == 0);
    ASSERT_RUN(0, "new");
}

int main(void) {
    return RUN_WITH_DAEMON("surroundings", each_command_has_the_limits_and_priority_of_its_call,
                           the_directory_is_as_pwd_spells_it);
}
