#include "cli/jobs.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "cli/die.h"
#include "common/clock.h"
#include "proto/limits.h"

#define ASK_AGAIN ((int64_t)(20 * NS_PER_MS))

phase_t *jobs_handle(void) {
    static phase_t *phase;

    if (!phase)
        phase = must(phase_new(PHASE_UNORDERED));
    return phase;
}

static void die_of_failure(phase_t *phase, const phase_event *event, void *context) {
    die("%s", event->message);
}

phase_id jobs_require(phase_id job) {
    phase_catch(jobs_handle(), job, die_of_failure);
    return job;
}

void jobs_run(void) {
    if (phase_run(jobs_handle()) < 0)
        die("%s", phase_error(jobs_handle()));
}

bool jobs_dispatch(void) {
    int r = phase_dispatch(jobs_handle());

    if (r < 0)
        die("%s", phase_error(jobs_handle()));
    return r > 0;
}

void jobs_wait(int other_fd, int timeout_ms) {
    struct pollfd fds[] = {{.fd = phase_fd(jobs_handle()), .events = POLLIN},
                           {.fd = other_fd, .events = POLLIN}};

    if (fds[0].fd < 0)
        die("cannot wait for the daemon: %s", strerror(-fds[0].fd));
    must_flush();
    poll(fds, ARRAY_SIZE(fds), timeout_ms);
}

void jobs_follow(void) {
    while (jobs_dispatch())
        jobs_wait(-1, -1);
}

void jobs_tell_loss(phase_t *phase, const phase_event *event, void *context) {
    static bool told;

    if (told || !isatty(STDERR_FILENO))
        return;
    told = true;
    if (phase_managed_by(phase) == PHASE_NO_MANAGER)
        complain("the daemon has stopped; waiting %" PRIu64 " s for it to come back",
                 LIMIT_ABSENCE / NS_PER_S);
    else
        complain("the daemon has stopped; waiting for it to come back");
}

/* ---- Acting on named jobs ---- */

typedef struct Managing {
    phase_action action;
    const char *const *jobs;
    phase_callback *then;
} Managing;

static phase_callback ask_to_manage;

static void take_refusal(phase_t *phase, const phase_event *event, void *managing) {
    if (event->error != EINPROGRESS)
        die("%s", event->message);
    jobs_require(phase_after(phase, ASK_AGAIN, ask_to_manage, managing));
}

static void ask_to_manage(phase_t *phase, const phase_event *unused, void *context) {
    const Managing *managing = context;

    phase_id job = phase_manage(phase, managing->action, managing->jobs, managing->then, context);
    phase_catch(phase, job, take_refusal);
}

void jobs_manage(phase_action action, char **jobs, phase_callback *then) {
    Managing managing = {action, (const char *const *)jobs, then};

    ask_to_manage(jobs_handle(), NULL, &managing);
    jobs_run();
}

/* ---- Events ---- */

void *event_details(const phase_event *event, const ProtobufCMessageDescriptor *type,
                    Arena *arena) {
    size_t size = 0;
    const void *packed = must((void *)phase_packed(jobs_handle(), event, &size));
    void *message = NULL;

    message_unpack(bytes_of(packed, size), type, arena, &message);
    return must(message);
}

void event_print_json(phase_t *phase, const phase_event *event, void *context) {
    puts(must((char *)phase_json(phase, event)));
}

void event_print_ids(phase_t *phase, const phase_event *event, void *context) {
    event_show_warning(event);
    for (uint64_t i = 0; i < event->added; i++)
        printf("%" PRIu64 "\n", event->job + i);
}

/* Each command of a plan would repeat it. */
void event_show_warning(const phase_event *event) {
    static bool shown;

    if (!shown && *event->warning) {
        complain("warning: %s", event->warning);
        shown = true;
    }
}

void event_require_start(const phase_event *event) {
    bool is_invalid = event->error == EINVAL || event->error == EOPNOTSUPP;

    if (event->status == PHASE_ERROR && (is_invalid || !event->details))
        die("%s", event->message);
}

int event_outcome(const phase_event *event) {
    if (event->status == PHASE_OK)
        return EXIT_SUCCESS;
    complain("%s", event->message);
    return event->status == PHASE_TIMEOUT ? EXIT_TIMEOUT : EXIT_FAILURE;
}
