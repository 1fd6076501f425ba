/* A handle connects in libuv's thread pool, and is then a guest in Node's loop. */
#include <errno.h>
#include <stdlib.h>

#include "addon.h"

Handle *handle_arguments(napi_env env, napi_callback_info info, size_t count, napi_value *argv) {
    void *handle = NULL;

    napi_get_cb_info(env, info, &count, argv, NULL, NULL);
    napi_get_value_external(env, argv[0], &handle);
    return handle;
}

void handle_tell(Handle *handle, Listener listener, size_t count, const napi_value *argv) {
    napi_env env = handle->env;
    napi_value function, error;

    if (napi_get_reference_value(env, handle->listeners[listener], &function) != napi_ok)
        return;
    if (napi_call_function(env, function, function, count, argv, NULL) == napi_ok)
        return;
    bool threw = false;
    napi_is_exception_pending(env, &threw);
    if (threw && napi_get_and_clear_last_exception(env, &error) == napi_ok)
        napi_fatal_exception(env, error);
}

/* ---- Closing ---- */

static void release(Handle *handle) {
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        napi_delete_reference(handle->env, handle->listeners[i]);
    napi_async_destroy(handle->env, handle->context);
    napi_remove_async_cleanup_hook(handle->cleanup);
    phase_close(handle->phase);
    free(handle);
}

static void on_closed(uv_handle_t *poll) {
    release(poll->data);
}

/* It is freed in a later phase of Node's loop, so this is safe inside phase_dispatch(). */
static void begin_closing(Handle *handle) {
    if (handle->closing)
        return;
    handle->closing = true;
    if (!handle->connecting)
        uv_close((uv_handle_t *)&handle->poll, on_closed);
}

static void on_thread_exit(napi_async_cleanup_hook_handle hook, void *handle) {
    begin_closing(handle);
}

napi_value handle_close(napi_env env, napi_callback_info info) {
    napi_value argv[1];
    begin_closing(handle_arguments(env, info, 1, argv));
    return NULL;
}

static void tell_broken(Handle *handle, int error) {
    const char *cause = phase_error(handle->phase);
    napi_value argv[] = {from_integer(handle->env, -error),
                         from_text(handle->env, cause ? cause : uv_strerror(error))};

    begin_closing(handle);
    handle_tell(handle, ON_BROKEN, 2, argv);
}

/* ---- Running ---- */

/* Promises and ticks run when the callback scope closes: after libphase has returned. */
static void on_readable(uv_poll_t *poll, int status, int events) {
    Handle *handle = poll->data;
    napi_handle_scope values;
    napi_callback_scope callbacks;

    napi_open_handle_scope(handle->env, &values);
    napi_open_callback_scope(handle->env, NULL, handle->context, &callbacks);
    int r = phase_dispatch(handle->phase);
    if (r < 0)
        tell_broken(handle, r);
    napi_close_callback_scope(handle->env, callbacks);
    napi_close_handle_scope(handle->env, values);
}

napi_value handle_keep_alive(napi_env env, napi_callback_info info) {
    napi_value argv[2];
    Handle *handle = handle_arguments(env, info, 2, argv);

    if (to_bool(env, argv[1]))
        uv_ref((uv_handle_t *)&handle->poll);
    else
        uv_unref((uv_handle_t *)&handle->poll);
    return NULL;
}

/* ---- Opening ---- */

/* A handle connects, and may start the daemon, for its first job. */
static void connect_in_pool(napi_env env, void *data) {
    Handle *handle = data;

    handle->phase = phase_new(PHASE_UNORDERED);
    phase_ride_through(handle->phase, handle->patience, NULL, NULL);
    phase_immediate(handle->phase, NULL, NULL);
    handle->error = phase_run(handle->phase);
}

static int start_polling(Handle *handle) {
    uv_loop_t *loop = NULL;

    int fd = phase_fd(handle->phase);
    if (fd < 0)
        return fd;
    napi_get_uv_event_loop(handle->env, &loop);
    int r = uv_poll_init(loop, &handle->poll, fd);
    if (r < 0)
        return r;
    handle->poll.data = handle;
    return uv_poll_start(&handle->poll, UV_READABLE, on_readable);
}

static void on_connected(napi_env env, napi_status status, void *data) {
    Handle *handle = data;
    napi_value external;

    napi_delete_async_work(env, handle->connecting);
    int r = handle->closing ? -ECANCELED : handle->error;
    if (r >= 0)
        r = start_polling(handle);
    if (r < 0) {
        if (!handle->closing)
            tell_broken(handle, r);
        release(handle);
        return;
    }
    handle->connecting = NULL;
    if (napi_create_external(env, handle, NULL, NULL, &external) == napi_ok)
        handle_tell(handle, ON_OPEN, 1, &external);
}

napi_value handle_open(napi_env env, napi_callback_info info) {
    napi_value argv[1 + LISTENER_COUNT], name = from_text(env, "phased");
    Handle *handle = allocate(1, sizeof(*handle));

    napi_get_cb_info(env, info, &(size_t){1 + LISTENER_COUNT}, argv, NULL, NULL);
    handle->env = env;
    handle->patience = to_integer(env, argv[0]);
    for (size_t i = 0; i < LISTENER_COUNT; i++)
        napi_create_reference(env, argv[1 + i], 1, &handle->listeners[i]);
    napi_async_init(env, argv[1], name, &handle->context);
    napi_add_async_cleanup_hook(env, on_thread_exit, handle, &handle->cleanup);
    napi_create_async_work(env, NULL, name, connect_in_pool, on_connected, handle,
                           &handle->connecting);
    napi_queue_async_work(env, handle->connecting);
    return NULL;
}
