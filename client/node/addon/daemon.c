/* The calls that block their handle. Each gets one of its own, in libuv's thread pool. */
#include <stdlib.h>
#include <string.h>

#include "addon.h"

typedef struct Question {
    napi_async_work work;
    napi_deferred promise;
    char *call, *argument;
    char *answer; /* the details, or the cause of the error */
    int error;
} Question;

static void take_answer(phase_t *phase, const phase_event *event, void *context) {
    Question *question = context;
    const char *answer = event->error ? event->message : phase_json(phase, event);

    question->error = event->error;
    question->answer = answer ? strdup(answer) : NULL;
}

static void ask_in_pool(napi_env env, void *data) {
    Question *question = data;
    phase_t *phase = phase_new(PHASE_UNORDERED);
    phase_id id;

    if (strcmp(question->call, "backup") == 0)
        id = phase_backup(phase, question->argument, NULL, question);
    else if (strcmp(question->call, "shutdown") == 0)
        id = phase_shutdown(phase, NULL, question);
    else
        id = phase_daemon_status(phase, NULL, question);
    phase_finally(phase, id, take_answer);
    int r = phase_run(phase);
    if (id == 0)
        take_answer(phase, &(phase_event){.error = -r, .message = phase_error(phase)}, question);
    phase_close(phase);
}

static void on_answered(napi_env env, napi_status status, void *data) {
    Question *question = data;
    napi_value pair = NULL;

    napi_create_array(env, &pair);
    napi_set_element(env, pair, 0, from_integer(env, question->error));
    napi_set_element(env, pair, 1, from_text(env, question->answer));
    napi_resolve_deferred(env, question->promise, pair);
    napi_delete_async_work(env, question->work);
    free(question->call);
    free(question->argument);
    free(question->answer);
    free(question);
}

napi_value daemon_ask(napi_env env, napi_callback_info info) {
    napi_value argv[2], promise = NULL;
    Question *question = allocate(1, sizeof(*question));

    napi_get_cb_info(env, info, &(size_t){2}, argv, NULL, NULL);
    question->call = to_text(env, argv[0], NULL);
    question->argument = to_text(env, argv[1], NULL);
    napi_create_promise(env, &question->promise, &promise);
    napi_create_async_work(env, NULL, from_text(env, "phased"), ask_in_pool, on_answered, question,
                           &question->work);
    napi_queue_async_work(env, question->work);
    return promise;
}
