#include "kinds/kinds.h"
#include "kinds/stored/operation.h"
#include "registry/messages/message.h"

typedef struct PutJob {
    OperationJob base;
    Putting putting;
} PutJob;

static const char *validate(const Step *step) {
    const Pb__Put *put = step->spec->put;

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
    return name_check(put->name) ?: name_check(put->queue);
}

static void look_up(Operation *operation, Registry *registry) {
    const char *name = job_spec(operation->job)->put->name;
    if (*name)
        commits_look_up(registry, name);
}

static int apply(Operation *operation, Registry *registry, Fault *fault) {
    PutJob *put = (PutJob *)operation->job;
    return messages_put(registry, job_spec(operation->job)->put, &put->putting, fault)
               ?: OPERATION_WRITES;
}

static void start(Job *job) {
    static const OperationType type = {look_up, apply, .unstored = "nothing was put: "};
    operation_start(job, &type);
}

static bool report(Job *job, Pb__Event *event) {
    event->job = ((PutJob *)job)->putting.first_id;
    event->added = job_spec(job)->put->n_messages;
    return true;
}

const Kind put_kind = {
    .size = sizeof(PutJob),
    .has_effect = true,
    .validate = validate,
    .start = start,
    .report = report,
    .cancel = operation_cancel,
};
