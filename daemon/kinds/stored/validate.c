#include "kinds/stored/validate.h"

#include "common/signals.h"
#include "engine/engine.h"
#include "proto/reference.h"

const char *detach_validate(const Step *step) {
    if (!step->caller)
        return "a stored plan needs a Caller";
    return step->spec->detach->title.len > PATH_MAX ? "the title is longer than a path" : NULL;
}

const char *await_validate(const Step *step) {
    const Pb__Await *await = step->spec->await;
    return await->target_case ? name_check(await->job) : "a wait needs a job or a queue";
}

const char *history_validate(const Step *step) {
    return name_check(step->spec->history->job);
}

static const char *check_listing(const Pb__Listing *listing) {
    for (size_t i = 0; i < listing->n_states; i++)
        if ((unsigned)listing->states[i] > PB__STATE__STATE_INTERRUPTED)
            return "a state is unknown";
    return name_check(listing->queue);
}

const char *listing_validate(const Step *step) {
    return check_listing(step->spec->list_jobs);
}

const char *manage_validate(const Step *step) {
    const Pb__Manage *manage = step->spec->manage;

    if (manage->filter && (manage->n_jobs > 0 || manage->action == PB__ACTION__ACTION_SHOW))
        return "a filter takes no `jobs`, and does not show";
    if (manage->filter && manage->action >= PB__ACTION__ACTION_START)
        return "this action takes jobs, and no filter";
    if (manage->action == PB__ACTION__ACTION_START && manage->n_jobs != 1)
        return "a start takes one job";
    if (*manage->signal &&
        (manage->action != PB__ACTION__ACTION_KILL || signal_parse(manage->signal) <= 0))
        return "`signal` is for a kill, and is a name or a number, such as HUP or 9";
    if (manage->until_at && (manage->action != PB__ACTION__ACTION_PAUSE ||
                             manage->until_at > clock_read(CLOCK_REALTIME) + LIMIT_DURATION))
        return "`until_at` is for a pause, and at most 100 years ahead";
    for (size_t i = 0; i < manage->n_jobs; i++)
        if (name_check(manage->jobs[i]))
            return name_check(manage->jobs[i]);
    return manage->filter ? check_listing(manage->filter) : NULL;
}

static bool is_argument(ProtobufCBinaryData text) {
    return text.len == 0 || (text.len < LIMIT_ARGUMENT && !memchr(text.data, '\0', text.len));
}

const char *hook_script_check(ProtobufCBinaryData script) {
    if (!is_argument(script))
        return "a hook contains a NUL byte, or is beyond the 128 KiB that Linux allows";
    return NULL;
}

const char *variables_check(const ProtobufCBinaryData *variables, size_t count) {
    size_t total = 0;

    for (size_t i = 0; i < count; i++) {
        if (!is_argument(variables[i]))
            return "a variable contains a NUL byte, or is beyond the 128 KiB that Linux allows";
        total += variables[i].len + 1;
    }
    return total > LIMIT_ARGV ? "the environment is beyond the limit of 2 MiB" : NULL;
}

/* A hook that has no command to take its surroundings from. */
static const char *hook_check(ProtobufCBinaryData script, const Pb__Caller *caller) {
    const char *cause = hook_script_check(script);

    if (cause || script.len == 0)
        return cause;
    if (!caller || caller->directory.len == 0 || caller->directory.data[0] != '/' ||
        !is_argument(caller->directory))
        return "a hook needs the client's working directory, and that no longer exists";
    return variables_check(caller->environment, caller->n_environment);
}

const char *queue_validate(const Step *step) {
    const Pb__QueueChange *change = step->spec->queue;
    const char *cause = hook_check(change->on_failure, change->hook_caller);

    return cause ? cause : queue_change_check(change);
}

const char *put_check(const Pb__Put *put) {
    if (put->token.len > LIMIT_TOKEN)
        return "a token is longer than 32 bytes";
    if (put->n_messages > LIMIT_EACH)
        return "there are more than 1000000 messages";
    for (size_t i = 0; i < put->n_messages; i++)
        if (put->messages[i].len > LIMIT_MESSAGE)
            return "a message is beyond the limit of 1 MiB";
    if (*put->name && put->n_messages != 1)
        return "a name is for a single message";
    if (put->replace && !*put->name)
        return "only a message with a name can replace another";
    if (reference_id(put->name))
        return "a message's name cannot be a number, which would pass for an id";
    if (put->has_timeout_case && put->timeout_ns == 0)
        return "the timeout must be longer than zero";
    if (MAX(put->delay_ns, MAX(put->timeout_ns, put->backoff_ns)) > LIMIT_DURATION)
        return "the delay, the timeout or the back-off is negative or longer than 100 years";
    const char *const causes[] = {name_check(put->name), name_check(put->queue),
                                  hook_check(put->on_failure, put->hook_caller),
                                  hook_check(put->on_success, put->hook_caller)};
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (causes[i])
            return causes[i];
    return NULL;
}

const char *put_validate(const Step *step) {
    return put_check(step->spec->put);
}

const char *work_validate(const Step *step) {
    const Pb__Work *work = step->spec->work;

    if (work->worker == 0)
        return "a worker needs a random number in `worker`";
    if (work->received > INT64_MAX)
        return "`received` is not the number of a lease";
    if (work->has_window_case && (work->window == 0 || work->window > LIMIT_WINDOW))
        return "a worker's window is from 1 to 65536 messages";
    if (work->has_lease_case &&
        (work->lease_ns < LIMIT_SHORTEST_LEASE || work->lease_ns > LIMIT_DURATION))
        return "a lease is from 10 ms to 100 years";
    return name_check(work->queue);
}

/* Only what leaves in doubt which deliveries are meant. Any other flaw fails their attempts. */
const char *settle_validate(const Step *step) {
    const Pb__Settle *settle = step->spec->settle;

    if (settle->n_leases != settle->n_jobs)
        return "`leases` does not match `jobs`";
    if (settle->n_jobs > LIMIT_WINDOW)
        return "there are more than 65536 messages to settle";
    return NULL;
}
