#include "engine/messages/errors.h"

int errors_keep(Message *message, const Pb__Answer *answer, Pb__AttemptError *error) {
    Pb__Answer next = answer ? *answer : (Pb__Answer)PB__ANSWER__INIT;
    Pb__AttemptError *errors[LIMIT_ERRORS];
    AUTO_ARENA Arena scratch = {0};
    const Pb__Answer *last = NULL;
    Fault unused; /* old errors that cannot be read must not hold up an outcome */

    next.errors = errors;
    next.n_errors = 0;
    if (message->progress.attempts > 0 &&
        message_read_answer(message, &scratch, &last, &unused) == 0 && last) {
        size_t kept = MIN(last->n_errors, error ? LIMIT_ERRORS - 1 : LIMIT_ERRORS);
        for (size_t i = last->n_errors - kept; i < last->n_errors; i++)
            errors[next.n_errors++] = last->errors[i];
    }
    if (error) {
        error->attempt = message->progress.attempts + 1;
        errors[next.n_errors++] = error;
    }
    return message_set_answer(message, &next);
}

void errors_add_cause(Message *message, Pb__Cause cause, uint64_t now) {
    Pb__AttemptError error = PB__ATTEMPT_ERROR__INIT;

    error.ended_at = now;
    error.reason = cause_text(cause);
    if (errors_keep(message, NULL, &error) < 0)
        message_set_answer(message, NULL);
}

char *cause_text(Pb__Cause cause) {
    switch (cause) {
    case PB__CAUSE__CAUSE_WORKER_LOST:
        return "its worker's connection ended";
    case PB__CAUSE__CAUSE_LAPSED:
        return "its lease ran out";
    case PB__CAUSE__CAUSE_TIMEOUT:
        return "it timed out";
    default:
        return "";
    }
}
