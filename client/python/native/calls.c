/* The methods of a handle that start jobs and set them up. phased/_native.pyi lists them. */
#include "native.h"

/* The arguments of any call. Each uses the few that its format names. */
typedef struct Arguments {
    unsigned long long id;
    long long number;
    int small;
    int flag;
    const char *text, *value, *data;
    Py_ssize_t size;
    PyObject *sequence, *then;
    PyObject *encoded;  /* owns the bytes of `text` */
    PyObject *strings;  /* owns the bytes of `words` */
    const char **words; /* up to a NULL */
} Arguments;

static void arguments_free(Arguments *a) {
    Py_XDECREF(a->encoded);
    Py_XDECREF(a->strings);
    PyMem_Free(a->words);
}

/* Encoded as a path is, since it may be one. */
static int to_text(PyObject *object, Arguments *a) {
    if (!PyUnicode_FSConverter(object, &a->encoded))
        return 0;
    a->text = PyBytes_AS_STRING(a->encoded);
    return 1;
}

static int to_text_or_null(PyObject *object, Arguments *a) {
    return object == Py_None || to_text(object, a);
}

static int to_words(PyObject *object, Arguments *a) {
    if (object == Py_None)
        return 1;
    a->strings = PySequence_List(object);
    if (!a->strings)
        return 0;
    Py_ssize_t count = PyList_GET_SIZE(a->strings);
    a->words = PyMem_Calloc((size_t)count + 1, sizeof(*a->words));
    if (!a->words) {
        PyErr_NoMemory();
        return 0;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *word;
        if (!PyUnicode_FSConverter(PyList_GET_ITEM(a->strings, i), &word))
            return 0;
        a->words[i] = PyBytes_AS_STRING(word);
        PyList_SetItem(a->strings, i, word);
    }
    return 1;
}

static int to_count(PyObject *object, Arguments *a) {
    a->number = PyLong_AsLongLong(object);
    if (!PyErr_Occurred() && (a->number < 0 || a->number > UINT32_MAX))
        PyErr_Format(PyExc_ValueError, "the count %lld is out of range", a->number);
    return !PyErr_Occurred();
}

static PyObject *started(Handle *self, const Arguments *a, phase_id id) {
    if (id == 0)
        return handle_raise(self, -ECONNRESET);
    if (!callbacks_set(self, id, ROLE_THEN, a->then))
        return NULL;
    return PyLong_FromUnsignedLongLong(id);
}

static PyObject *checked(Handle *self, int r) {
    return r < 0 ? handle_raise(self, r) : Py_NewRef(Py_None);
}

static PyObject *set_callback(Handle *self, const Arguments *a, Role role) {
    return callbacks_set(self, a->id, role, a->then) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *set_inputs(Handle *self, const Arguments *a) {
    PyObject *items = PySequence_Fast(a->sequence, "the inputs must be a sequence");
    if (!items)
        return NULL;
    size_t count = (size_t)PySequence_Fast_GET_SIZE(items), done = 0;
    struct iovec *inputs = PyMem_Calloc(count, sizeof(*inputs));
    PyObject *result = inputs ? NULL : PyErr_NoMemory();

    for (; inputs && done < count; done++) {
        char *data;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PySequence_Fast_ITEMS(items)[done], &data, &size) < 0)
            break;
        inputs[done] = (struct iovec){data, (size_t)size};
    }
    if (inputs && done == count)
        result = checked(self, phase_set_inputs(self->phase, a->id, inputs, count));
    PyMem_Free(inputs);
    Py_DECREF(items);
    return result;
}

/* What PyArg_ParseTuple() and libphase take for each sort of argument. */
#define IN_TEXT to_text, &a
#define IN_DATA &a.data, &a.size
#define DATA a.data, (size_t)a.size

#define START(function, ...) \
    started(self, &a, function(self->phase, ##__VA_ARGS__, callbacks_then, self))
#define SET(function, ...) checked(self, function(self->phase, __VA_ARGS__))
#define DO(function, ...) (function(self->phase, __VA_ARGS__), Py_NewRef(Py_None))

/* Each row has a method's name, what it does, and how its arguments are parsed. */
/* clang-format off */
#define CALLS(X) \
    X(ride_through, DO(phase_ride_through, a.number, NULL, NULL), "L", &a.number) \
    X(drain_by_phase, DO(phase_drain_by_phase, true), "") \
    X(after, START(phase_after, a.number), "LO", &a.number, &a.then) \
    X(every, START(phase_every, a.number), "LO", &a.number, &a.then) \
    X(immediate, START(phase_immediate), "O", &a.then) \
    X(tick, START(phase_tick), "O", &a.then) \
    X(microtask, START(phase_microtask), "O", &a.then) \
    X(at, START(phase_at, a.text), "O&O", IN_TEXT, &a.then) \
    X(cron, START(phase_cron, a.text), "O&O", IN_TEXT, &a.then) \
    X(read, START(phase_read, a.text), "O&O", IN_TEXT, &a.then) \
    X(watch, START(phase_watch, a.text), "O&O", IN_TEXT, &a.then) \
    X(on, START(phase_on, a.text), "O&O", IN_TEXT, &a.then) \
    X(emit, START(phase_emit, a.text, DATA), "O&y#O", IN_TEXT, IN_DATA, &a.then) \
    X(write, START(phase_write, a.text, DATA), "O&y#O", IN_TEXT, IN_DATA, &a.then) \
    X(put, START(phase_put, a.text, DATA), "O&y#O", IN_TEXT, IN_DATA, &a.then) \
    X(exec, START(phase_exec, a.words), "O&O", to_words, &a, &a.then) \
    X(edit, START(phase_edit, a.text, a.words), "O&O&O", IN_TEXT, to_words, &a, &a.then) \
    X(manage, START(phase_manage, (phase_action)a.small, a.words), \
      "iO&O", &a.small, to_words, &a, &a.then) \
    X(show, START(phase_show, a.text), "O&O", IN_TEXT, &a.then) \
    X(await_job, START(phase_await, a.text), "O&O", IN_TEXT, &a.then) \
    X(await_queue, START(phase_await_queue, a.text), "O&O", IN_TEXT, &a.then) \
    X(list, START(phase_list), "O", &a.then) \
    X(queue, START(phase_queue, a.text), "O&O", to_text_or_null, &a, &a.then) \
    X(log, START(phase_log, a.text, (uint32_t)a.number, a.flag), \
      "O&O&pO", IN_TEXT, to_count, &a, &a.flag, &a.then) \
    X(apply, START(phase_apply, a.text, a.flag), "O&pO", IN_TEXT, &a.flag, &a.then) \
    X(export, START(phase_export), "O", &a.then) \
    X(backup, START(phase_backup, a.text), "O&O", IN_TEXT, &a.then) \
    X(observe, START(phase_observe), "O", &a.then) \
    X(daemon_status, START(phase_daemon_status), "O", &a.then) \
    X(shutdown, START(phase_shutdown), "O", &a.then) \
    X(catch, set_callback(self, &a, ROLE_CATCH), "KO", &a.id, &a.then) \
    X(finally_, set_callback(self, &a, ROLE_FINALLY), "KO", &a.id, &a.then) \
    X(cancel, DO(phase_cancel, a.id), "K", &a.id) \
    X(ref, DO(phase_ref, a.id), "K", &a.id) \
    X(unref, DO(phase_unref, a.id), "K", &a.id) \
    X(set_option, SET(phase_set_option, a.id, a.value, a.text), \
      "KsO&", &a.id, &a.value, to_text_or_null, &a) \
    X(set_inputs, set_inputs(self, &a), "KO", &a.id, &a.sequence) \
    X(set_timeout, SET(phase_set_timeout, a.id, a.number), "KL", &a.id, &a.number) \
    X(set_count, SET(phase_set_count, a.id, (uint32_t)a.number), "KO&", &a.id, to_count, &a) \
    X(set_debounce, SET(phase_set_debounce, a.id, a.number), "KL", &a.id, &a.number) \
    X(set_signal, SET(phase_set_signal, a.id, a.text), "KO&", &a.id, IN_TEXT) \
    X(set_until, SET(phase_set_until, a.id, a.number), "KL", &a.id, &a.number) \
    X(set_stdin, SET(phase_set_stdin, a.id, DATA), "Ky#", &a.id, IN_DATA) \
    X(set_detached, SET(phase_set_detached, a.id), "K", &a.id) \
    X(set_recursive, SET(phase_set_recursive, a.id), "K", &a.id)
/* clang-format on */

/* Parsing may run Python code, so the handle is checked after it. */
#define DEFINE(name, action, format, ...)                                                   \
    static PyObject *call_##name(Handle *self, PyObject *args) {                            \
        Arguments a = {0};                                                                  \
        PyObject *result = NULL;                                                            \
        if (PyArg_ParseTuple(args, format ":" #name, ##__VA_ARGS__) && handle_usable(self)) \
            result = action;                                                                \
        arguments_free(&a);                                                                 \
        return result;                                                                      \
    }
#define LIST(name, ...) {#name, (PyCFunction)call_##name, METH_VARARGS, NULL},

CALLS(DEFINE)

PyMethodDef call_methods[] = {CALLS(LIST){NULL, NULL, 0, NULL}};
