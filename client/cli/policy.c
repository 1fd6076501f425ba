#include "cli/policy.h"

#include "cli/die.h"

static void append(char ***list, size_t *count, char *item) {
    *list = must(reallocarray(*list, *count + 1, sizeof(**list)));
    (*list)[(*count)++] = item;
}

bool policy_read_option(Pb__Exec *exec, const Arguments *arguments, int key) {
    switch (key) {
    case POLICY_QUEUE:
        exec->queue = arguments_text(arguments, "--queue");
        return true;
    case POLICY_NAME:
        exec->name = arguments_text(arguments, "--name");
        return true;
    case POLICY_REPLACE:
        exec->replace = true;
        return true;
    case POLICY_PRIORITY:
        exec->priority = (int32_t)arguments_integer(arguments, "--priority", INT32_MIN, INT32_MAX);
        return true;
    case POLICY_TIMEOUT:
        exec->has_timeout_case = PB__EXEC__HAS_TIMEOUT_TIMEOUT_NS;
        exec->timeout_ns = arguments_timeout(arguments);
        return true;
    case POLICY_RETRY:
        exec->retry = (uint32_t)arguments_integer(arguments, "--retry", 0, INT32_MAX);
        return true;
    case POLICY_BACKOFF:
        exec->has_backoff_case = PB__EXEC__HAS_BACKOFF_BACKOFF_NS;
        exec->backoff_ns = arguments_duration(arguments, "--backoff");
        return true;
    case POLICY_AFTER:
        append(&exec->after, &exec->n_after, arguments_text(arguments, "--after"));
        return true;
    case POLICY_AFTER_ANY:
        append(&exec->after_any, &exec->n_after_any, arguments_text(arguments, "--after-any"));
        return true;
    default:
        return false;
    }
}

void policy_finish(const Pb__Exec *exec, const Arguments *arguments) {
    if (exec->replace && !*exec->name)
        arguments_refuse(arguments, "--replace needs --name");
}

void policy_free(Pb__Exec *exec) {
    free(exec->after);
    free(exec->after_any);
}
