/* Starting libphase's jobs, and passing their events on. */
#include <stdlib.h>
#include <string.h>

#include "addon.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* ---- Events ---- */

static void tell(Handle *handle, Listener listener, const phase_event *event, bool details) {
    if (handle->closing)
        return;
    napi_env env = handle->env;
    napi_value argv[] = {
        from_integer(env, (int64_t)event->id),
        from_integer(env, event->error),
        from_text(env, event->error ? event->message : NULL),
        from_integer(env, (int64_t)event->job),
        from_integer(env, event->part),
        from_bytes(env, event->data, event->data ? event->size : 0),
        from_text(env, details ? phase_json(handle->phase, event) : NULL),
        from_integer(env, details ? phase_number(event, "changed") : 0),
    };
    handle_tell(handle, listener, COUNT(argv), argv);
}

static void on_event(phase_t *phase, const phase_event *event, void *handle) {
    tell(handle, ON_EVENT, event, true);
}

static void on_end(phase_t *phase, const phase_event *event, void *handle) {
    tell(handle, ON_END, event, true);
}

/* Writing the details would cost more than the job. */
static void on_plain_end(phase_t *phase, const phase_event *event, void *handle) {
    tell(handle, ON_END, event, false);
}

/* The details come only if the data is not the whole result of a job that ended ok. */
static void on_result(phase_t *phase, const phase_event *event, void *handle) {
    bool is_cut = event->size > 0 && phase_number(event, "log_cut");
    tell(handle, ON_END, event, event->state != PHASE_JOB_OK || is_cut);
}

static void on_delivery(phase_t *phase, const phase_event *event, void *context) {
    Handle *handle = context;
    napi_env env = handle->env;
    napi_value argv[] = {
        from_integer(env, (int64_t)event->delivery.job), from_integer(env, event->delivery.attempt),
        from_bigint(env, event->delivery.worker),        from_bigint(env, event->delivery.lease),
        from_bytes(env, event->data, event->size),
    };
    handle_tell(handle, ON_DELIVERY, COUNT(argv), argv);
}

static void on_revoked(phase_t *phase, const phase_event *event, void *context) {
    Handle *handle = context;
    napi_value lease = from_bigint(handle->env, event->delivery.lease);
    handle_tell(handle, ON_REVOKED, 1, &lease);
}

static napi_value started(Handle *handle, phase_id id, phase_callback *end) {
    phase_finally(handle->phase, id, end);
    return from_integer(handle->env, (int64_t)id);
}

/* Each is "name" or "name=value". A bad one fails the job. */
static void set_options(Handle *handle, phase_id id, napi_value array) {
    char **options = to_texts(handle->env, array);

    for (size_t i = 0; options && options[i]; i++) {
        char *value = options[i];
        const char *name = strsep(&value, "=");
        phase_set_option(handle->phase, id, name, value);
    }
    texts_free(options);
}

/* ---- Messages ---- */

static void set_lines(phase_t *phase, phase_id id, char *lines, size_t count) {
    struct iovec *inputs = allocate(count, sizeof(*inputs));

    for (size_t i = 0; i < count && lines; i++) {
        char *line = strsep(&lines, "\n");
        inputs[i] = (struct iovec){line, strlen(line)};
    }
    phase_set_inputs(phase, id, inputs, count);
    free(inputs);
}

/* (handle, queue, data, lines, options). If `lines` is not 0, each line is a message. */
static napi_value put(napi_env env, napi_callback_info info) {
    napi_value argv[5];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    size_t size = 0, lines = (size_t)to_integer(env, argv[3]);
    char *queue = to_text(env, argv[1], NULL), *data = to_text(env, argv[2], &size);

    phase_id id = phase_put(handle->phase, queue, data, lines > 0 ? 0 : size, NULL, handle);
    set_options(handle, id, argv[4]);
    if (lines > 0)
        set_lines(handle->phase, id, data, lines);
    free(queue);
    free(data);
    return started(handle, id, on_plain_end);
}

/* (handle, queue, window, lease, drain) */
static napi_value work(napi_env env, napi_callback_info info) {
    napi_value argv[5];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    char *queue = to_text(env, argv[1], NULL);
    int64_t lease = to_integer(env, argv[3]);

    phase_id id = phase_work(handle->phase, queue, on_delivery, handle);
    phase_on_revoked(handle->phase, id, on_revoked);
    phase_set_window(handle->phase, id, (uint32_t)to_integer(env, argv[2]));
    if (lease > 0)
        phase_set_lease(handle->phase, id, lease);
    if (to_bool(env, argv[4]))
        phase_set_drain(handle->phase, id);
    free(queue);
    return started(handle, id, on_plain_end);
}

/* The calls below begin with (handle, job, worker, lease). */
static phase_delivery to_delivery(napi_env env, const napi_value *argv) {
    return (phase_delivery){.job = (uint64_t)to_integer(env, argv[1]),
                            .worker = to_bigint(env, argv[2]),
                            .lease = to_bigint(env, argv[3])};
}

/* (..., result) */
static napi_value complete(napi_env env, napi_callback_info info) {
    napi_value argv[5];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    size_t size = 0;
    char *result = to_text(env, argv[4], &size);

    phase_id id = phase_complete(handle->phase, to_delivery(env, argv), result, size, NULL, handle);
    free(result);
    return started(handle, id, on_plain_end);
}

/* (..., reason, stack, permanent, delay). A negative delay leaves it to the backoff. */
static napi_value fail(napi_env env, napi_callback_info info) {
    napi_value argv[8];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    size_t size = 0;
    char *reason = to_text(env, argv[4], NULL), *stack = to_text(env, argv[5], &size);
    int64_t delay = to_integer(env, argv[7]);

    phase_id id = phase_fail(handle->phase, to_delivery(env, argv), 1, reason, NULL, handle);
    phase_set_result(handle->phase, id, stack, size);
    if (to_bool(env, argv[6]))
        phase_set_permanent(handle->phase, id);
    else if (delay >= 0)
        phase_set_retry_after(handle->phase, id, delay);
    free(reason);
    free(stack);
    return started(handle, id, on_plain_end);
}

static napi_value give_back(napi_env env, napi_callback_info info) {
    napi_value argv[4];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    phase_id id = phase_give_back(handle->phase, to_delivery(env, argv), NULL, handle);
    return started(handle, id, on_plain_end);
}

/* (..., fraction) */
static napi_value progress(napi_env env, napi_callback_info info) {
    napi_value argv[5];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    double fraction = 0;

    napi_get_value_double(env, argv[4], &fraction);
    phase_progress(handle->phase, to_delivery(env, argv), fraction);
    return NULL;
}

/* ---- The rest ---- */

static phase_id start_action(Handle *handle, const char *call, const char *const words[]) {
    static const char *const actions[] = {
        [PHASE_CANCEL] = "cancel",   [PHASE_RETRY] = "retry", [PHASE_REMOVE] = "remove",
        [PHASE_START] = "start",     [PHASE_PAUSE] = "pause", [PHASE_RESUME] = "resume",
        [PHASE_RESTART] = "restart", [PHASE_KILL] = "kill",
    };
    phase_action action = PHASE_CANCEL;

    while (action < PHASE_KILL && strcmp(call, actions[action]) != 0)
        action++;
    return phase_manage(handle->phase, action, words[0] ? words : NULL, NULL, handle);
}

static phase_id start_call(Handle *handle, const char *call, const char *const words[]) {
    phase_t *phase = handle->phase;

    if (strcmp(call, "result") == 0 || strcmp(call, "wait") == 0)
        return phase_await(phase, words[0], NULL, handle);
    if (strcmp(call, "show") == 0)
        return phase_show(phase, words[0], NULL, handle);
    if (strcmp(call, "waitQueue") == 0)
        return phase_await_queue(phase, words[0], NULL, handle);
    if (strcmp(call, "list") == 0)
        return phase_list(phase, on_event, handle);
    if (strcmp(call, "queue") == 0)
        return phase_queue(phase, words[0], on_event, handle);
    if (strcmp(call, "log") == 0)
        return phase_log(phase, words[0], 0, false, on_event, handle);
    if (strcmp(call, "observe") == 0)
        return phase_observe(phase, on_event, handle);
    if (strcmp(call, "on") == 0)
        return phase_on(phase, words[0], on_event, handle);
    if (strcmp(call, "emit") == 0)
        return phase_emit(phase, words[0], words[1], strlen(words[1]), NULL, handle);
    if (strcmp(call, "edit") == 0)
        return phase_edit(phase, words[0], words[1] ? words + 1 : NULL, NULL, handle);
    if (strcmp(call, "apply") == 0)
        return phase_apply(phase, words[0], words[1] != NULL, on_event, handle);
    if (strcmp(call, "export") == 0)
        return phase_export(phase, NULL, handle);
    if (strcmp(call, "add") == 0) {
        phase_id id = phase_exec(phase, words, NULL, handle);
        phase_set_detached(phase, id);
        return id;
    }
    return start_action(handle, call, words);
}

/* (handle, call, words, options, timeout). A negative timeout means none. */
static napi_value request(napi_env env, napi_callback_info info) {
    napi_value argv[5];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    char *call = to_text(env, argv[1], NULL), **words = to_texts(env, argv[2]);
    int64_t timeout = to_integer(env, argv[4]);
    phase_callback *end = strcmp(call, "result") == 0 ? on_result : on_end;

    phase_id id = start_call(handle, call, (const char *const *)words);
    set_options(handle, id, argv[3]);
    if (timeout >= 0)
        phase_set_timeout(handle->phase, id, timeout);
    free(call);
    texts_free(words);
    return started(handle, id, end);
}

/* Both take (handle, id). */
static napi_value cancel(napi_env env, napi_callback_info info) {
    napi_value argv[2];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    phase_cancel(handle->phase, (phase_id)to_integer(env, argv[1]));
    return NULL;
}

static napi_value finish(napi_env env, napi_callback_info info) {
    napi_value argv[2];
    Handle *handle = handle_arguments(env, info, COUNT(argv), argv);
    phase_finish(handle->phase, (phase_id)to_integer(env, argv[1]));
    return NULL;
}

/* The names of the options that take a duration. */
static napi_value durations(napi_env env, napi_callback_info info) {
    napi_value names = NULL;
    const phase_option *option;
    uint32_t count = 0;

    napi_create_array(env, &names);
    for (size_t i = 0; (option = phase_option_at(i)); i++)
        if (option->value && strcmp(option->value, "DURATION") == 0)
            napi_set_element(env, names, count++, from_text(env, option->name));
    return names;
}

/* (text). It gives nanoseconds, or undefined. */
static napi_value parse_duration(napi_env env, napi_callback_info info) {
    napi_value argument;
    int64_t duration = 0;

    napi_get_cb_info(env, info, &(size_t){1}, &argument, NULL, NULL);
    char *text = to_text(env, argument, NULL);
    int r = phase_parse_duration(text, &duration);
    free(text);
    return r == 0 ? from_integer(env, duration) : NULL;
}

NAPI_MODULE_INIT() {
    static const napi_property_descriptor functions[] = {
        {"open", .method = handle_open},
        {"close", .method = handle_close},
        {"keepAlive", .method = handle_keep_alive},
        {"ask", .method = daemon_ask},
        {"put", .method = put},
        {"work", .method = work},
        {"complete", .method = complete},
        {"fail", .method = fail},
        {"giveBack", .method = give_back},
        {"progress", .method = progress},
        {"request", .method = request},
        {"cancel", .method = cancel},
        {"finish", .method = finish},
        {"durations", .method = durations},
        {"parseDuration", .method = parse_duration},
    };

    napi_define_properties(env, exports, COUNT(functions), functions);
    return exports;
}
