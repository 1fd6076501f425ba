/* Real processes, found and stopped as the keeper and a worker do it. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "common/clock.h"
#include "common/process/exec.h"
#include "suite.h"

#define LONG_GRACE (600 * NS_PER_S)

/* A process outside the group and the session. It prints its pid, and stays. */
#define OUTSIDER "setsid sh -c 'echo $$; exec sleep 999'"

static List stopping = LIST_INIT(stopping), emptied = LIST_INIT(emptied);
static FILE *output;

static ProcessTree start(TreeScope scope, char *script) {
    ProcessTree tree = {.scope = scope, .forked = process_clock()};
    Program program;
    int ends[2];

    snprintf(tree.marker.text, sizeof(tree.marker.text), "TREE=%d", getpid());
    ck_assert_int_eq(pipe(ends), 0);
    tree.leader = fork();
    ck_assert_int_ge(tree.leader, 0);
    if (tree.leader == 0) {
        exec_lead_tree(scope, (int[]){-1, ends[1], -1});
        exec_program((char *[]){"sh", "-c", script, NULL}, (char *[]){tree.marker.text, NULL}, NULL,
                     &program);
        _exit(EXIT_FAILURE);
    }
    tree.born = process_clock();
    close(ends[1]);
    output = fdopen(ends[0], "r");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return tree;
}

/* The process whose pid the script prints next. */
static Process printed(void) {
    Process process;
    char line[32];

    ck_assert_ptr_nonnull(fgets(line, sizeof(line), output));
    ck_assert_int_eq(process_read((pid_t)strtol(line, NULL, 10), &process), 0);
    return process;
}

/* Returns the leader's exit code, or -1 if it did not end meanwhile. */
static int stop(ProcessTree *tree, int signal, uint64_t grace) {
    int exit_code = -1, status;
    pid_t leader = tree->leader;

    tree_stop(tree, &stopping, signal, grace);
    for (bool done = false; !done; usleep(1000)) {
        done = trees_advance(&stopping, &emptied) == UINT64_MAX;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == leader)
                exit_code = exec_exit_code(status);
    }
    ck_assert_ptr_eq(LIST_POP(&emptied, ProcessTree, link), tree);
    return exit_code;
}

START_TEST(a_stopped_process_acts_on_the_chosen_signal) {
    ProcessTree tree = start((TreeScope)_i, "echo $$; exec sleep 999");

    kill(printed().pid, SIGSTOP);
    ck_assert_int_eq(stop(&tree, SIGUSR1, LONG_GRACE), 128 + SIGUSR1);
}

START_TEST(kill_comes_only_after_the_grace) {
    ProcessTree tree = start((TreeScope)_i, "trap '' TERM; sleep 999 & echo $!; wait");
    Process child = printed();
    uint64_t began = clock_now(), grace = 50 * NS_PER_MS;

    ck_assert_int_eq(stop(&tree, SIGTERM, grace), 128 + SIGKILL);
    ck_assert_uint_ge(clock_now() - began, grace);
    ck_assert(!process_is_alive(&child));
}

START_TEST(a_descendant_is_remembered_after_its_parent_has_died) {
    ProcessTree tree = start(TREE_SESSION, "(trap '' TERM; unset TREE; exec " OUTSIDER ") & wait");
    Process outsider = printed();

    stop(&tree, SIGTERM, 50 * NS_PER_MS);
    ck_assert(!process_is_alive(&outsider));
    ck_assert(tree.signalled_leader);
}

START_TEST(an_orphan_is_found_by_its_marker) {
    ProcessTree tree = start(TREE_SESSION, OUTSIDER " &");
    Process outsider = printed();

    waitpid(tree.leader, NULL, 0);
    stop(&tree, SIGTERM, LONG_GRACE);
    ck_assert(!process_is_alive(&outsider));
    ck_assert(!tree.signalled_leader);
}

START_TEST(a_group_spares_what_has_left_it) {
    ProcessTree tree = start(TREE_GROUP, OUTSIDER " & wait");
    Process outsider = printed();

    ck_assert_int_eq(stop(&tree, SIGTERM, LONG_GRACE), 128 + SIGTERM);
    ck_assert(process_is_alive(&outsider));
    ck_assert_int_eq(process_signal(&outsider, SIGKILL), 0);
}

START_TEST(a_stranger_with_the_leaders_pid_is_spared) {
    ProcessTree tree = start(TREE_SESSION, "echo $$; exec sleep 999");
    Process stranger = printed();

    tree.marker = (TreeLabel){"TREE=other"};
    tree.forked = tree.born = tree.forked - NS_PER_S;
    ck_assert_int_eq(stop(&tree, SIGTERM, LONG_GRACE), -1);
    ck_assert(process_is_alive(&stranger));
    ck_assert_int_eq(process_signal(&stranger, SIGKILL), 0);
}

int main(void) {
    TCase *tcase = CASE_OF("process_tree", a_descendant_is_remembered_after_its_parent_has_died,
                           an_orphan_is_found_by_its_marker, a_group_spares_what_has_left_it,
                           a_stranger_with_the_leaders_pid_is_spared);

    tcase_add_loop_test(tcase, a_stopped_process_acts_on_the_chosen_signal, 0, TREE_GROUP + 1);
    tcase_add_loop_test(tcase, kill_comes_only_after_the_grace, 0, TREE_GROUP + 1);
    return run_case(tcase);
}
