#include "fixture.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

phase_t *loop;
char trace[1024];

pid_t daemon_pid;
static FILE *daemon_log;

static void enter_scratch_folder(void) {
    char folder[256];
    char state[sizeof(folder) + sizeof("/state")];

    snprintf(folder, sizeof(folder), "%s/XXXXXX", getenv("TMPDIR") ?: "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
    snprintf(state, sizeof(state), "%s/state", folder);
    setenv("PHASE_STATE_DIR", state, true);
    unsetenv("PHASE_SOCKET");
}

void start_daemon(void) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    daemon_pid = fork();
    ck_assert_int_ge(daemon_pid, 0);
    if (daemon_pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a test that fails has no teardown */
        dup2(ends[1], STDERR_FILENO);
        execlp("phased", "phased", NULL);
        perror("phased");
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);

    char line[512] = "";
    daemon_log = fdopen(ends[0], "r");
    ck_assert_ptr_nonnull(fgets(line, sizeof(line), daemon_log));
    ck_assert_msg(strstr(line, "ready"), "%s", line);
}

static int stop_daemon(int signal) {
    int status = 0;
    kill(daemon_pid, signal);
    ck_assert_int_eq(waitpid(daemon_pid, &status, 0), daemon_pid);
    fclose(daemon_log);
    daemon_pid = 0;
    return status;
}

void kill_daemon(void) {
    stop_daemon(SIGKILL);
}

static void set_up(void) {
    enter_scratch_folder();
    start_daemon();
    loop = phase_open();
    ck_assert_pstr_eq(phase_error(loop), NULL);
}

static void tear_down(void) {
    phase_close(loop);
    if (daemon_pid)
        ck_assert_int_eq(stop_daemon(SIGTERM), 0);
}

int run_with_daemon(TCase *tcase) {
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    return run_case(tcase);
}

void note(const char *word) {
    size_t used = strlen(trace);
    snprintf(trace + used, sizeof(trace) - used, "%s%s", used ? " " : "", word);
}

void say(phase_t *phase, const phase_event *event, void *context) {
    note(context);
}

void say_outcome(phase_t *phase, const phase_event *event, void *context) {
    static const char *const phases[] = {"timers", "pending", "prepare", "poll", "check", "close"};
    static const char *const statuses[] = {"ok", "error", "timeout", "cancelled"};
    char word[64];

    snprintf(word, sizeof(word), "%s@%s",
             event->status == PHASE_ERROR ? strerrorname_np(event->error) : statuses[event->status],
             phases[event->phase]);
    note(word);
}

int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * PHASE_SECONDS + time.tv_nsec;
}

void stall(int64_t duration) {
    nanosleep(&(struct timespec){duration / PHASE_SECONDS, duration % PHASE_SECONDS}, NULL);
}
