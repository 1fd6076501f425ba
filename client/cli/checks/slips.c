#include "cli/checks/slips.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "cli/checks/spelling.h"
#include "cli/die.h"
#include "cli/jobs.h"

void warn_of_parallel_syntax(const char *const *argv, bool is_batch) {
    bool has_list = false, has_slot = false;

    /* From a word that names it on, the syntax may be meant for GNU parallel itself. */
    for (; *argv && !strstr(*argv, "parallel"); argv++) {
        has_list = has_list || strcmp(*argv, ":::") == 0 || strcmp(*argv, "::::") == 0;
        has_slot = has_slot || strstr(*argv, "{%}");
    }
    if (has_list)
        complain("warning: ::: is an ordinary argument here; for one command per input, use "
                 "--each FILE, or: printf '%%s\\n' a b | phasectl run --each - -- COMMAND {}");
    if (has_slot && is_batch)
        complain("warning: {%%} is not replaced here; the slot's number is in the variable "
                 "PHASE_SLOT, as in -c 'COMMAND \"$PHASE_SLOT\" \"$1\"'");
}

/* It does not look past a mount point, since another mount may hang. */
static bool is_missing(const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_XDEV};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));

    return fd < 0 && errno == ENOENT;
}

void warn_of_missing_watches(const Arguments *arguments) {
    for (const Given *watch = arguments_given(arguments, "watch"); watch;
         watch = arguments_given_before(arguments, watch))
        if (is_missing(watch->text))
            complain("warning: %s does not exist; correct --watch, unless it will be made later",
                     watch->text);
}

/* ---- A new queue ---- */

static struct {
    Spelling spelling;
    Arena names;
    bool was_made;
} new_queue;

static void offer_queue(phase_t *phase, const phase_event *event, void *context) {
    const Pb__QueueStatus *queue =
        event_details(event, &pb__queue_status__descriptor, &new_queue.names);

    if (strcmp(queue->name, new_queue.spelling.typed) == 0)
        new_queue.was_made = true;
    else
        spelling_offer(&new_queue.spelling, queue->name);
}

static void name_closest_queue(phase_t *phase, const phase_event *event, void *context) {
    const Spelling *spelling = &new_queue.spelling;

    if (new_queue.was_made && spelling->best)
        complain("warning: this made a new queue \"%s\"; if you meant \"%s\", cancel its jobs and "
                 "run: phasectl queue %s --remove",
                 spelling->typed, spelling->best, spelling->typed);
    arena_free(&new_queue.names);
}

static void list_queues_if_unknown(phase_t *phase, const phase_event *event, void *context) {
    if (event->error == ENOENT)
        phase_finally(phase, phase_queue(phase, NULL, offer_queue, NULL), name_closest_queue);
}

/* The question travels with the job, so a queue that exists costs no round trip. */
void warn_of_new_queue(const char *name) {
    phase_t *phase = jobs_handle();

    new_queue.spelling.typed = name;
    phase_catch(phase, phase_queue(phase, name, NULL, NULL), list_queues_if_unknown);
}
