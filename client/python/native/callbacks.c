/* Takes libphase's events to Python's callables. */
#include "native.h"

static PyTypeObject *event_type;

static PyStructSequence_Field event_fields[] = {
    {.name = "id"},        {.name = "iteration"}, {.name = "phase"},  {.name = "error"},
    {.name = "message"},   {.name = "data"},      {.name = "errors"}, {.name = "cut"},
    {.name = "exit_code"}, {.name = "job"},       {.name = "state"},  {.name = "part"},
    {.name = "path"},      {.name = "change"},    {.name = "missed"}, {.name = "missed_changes"},
    {.name = "reached"},   {.name = NULL},
};

bool events_init(PyObject *module) {
    static PyStructSequence_Desc description = {
        .name = "phased._native.Event",
        .fields = event_fields,
        .n_in_sequence = sizeof(event_fields) / sizeof(*event_fields) - 1,
    };
    event_type = PyStructSequence_NewType(&description);
    return event_type && PyModule_AddType(module, event_type) == 0;
}

static PyObject *bytes_of(const char *data, size_t size) {
    return PyBytes_FromStringAndSize(data, data ? (Py_ssize_t)size : 0);
}

static PyObject *event_new(const phase_event *event) {
    PyObject *values[] = {
        PyLong_FromUnsignedLongLong(event->id),
        PyLong_FromUnsignedLongLong(event->iteration),
        PyLong_FromLong(event->phase),
        PyLong_FromLong(event->error),
        PyUnicode_DecodeFSDefault(event->message),
        bytes_of(event->data, event->size),
        bytes_of(event->errors, event->errors_size),
        PyBool_FromLong(event->size > 0 && phase_number(event, "log_cut")),
        PyLong_FromLong(event->exit_code),
        PyLong_FromUnsignedLongLong(event->job),
        PyLong_FromLong(event->state),
        PyLong_FromLong(event->part),
        event->path ? PyUnicode_DecodeFSDefault(event->path) : Py_NewRef(Py_None),
        PyLong_FromLong(event->change),
        PyLong_FromUnsignedLongLong(event->missed),
        PyBool_FromLong(event->missed_changes),
        PyLong_FromUnsignedLongLong(event->reached),
    };
    PyObject *made = PyStructSequence_New(event_type);

    for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++) {
        if (made && values[i]) {
            PyStructSequence_SetItem(made, (Py_ssize_t)i, values[i]);
        } else {
            Py_XDECREF(values[i]);
            Py_CLEAR(made);
        }
    }
    return made;
}

/* The phase goes on, and dispatch() then raises the first exception. Others are printed. */
static void keep_exception(Handle *self) {
    if (self->raised_type)
        PyErr_WriteUnraisable((PyObject *)self);
    else
        PyErr_Fetch(&self->raised_type, &self->raised_value, &self->raised_traceback);
}

static void call(Handle *self, PyObject *callback, const phase_event *event) {
    if (callback == Py_None)
        return;
    Py_INCREF(callback);
    PyObject *argument = event_new(event);
    if (argument) {
        const phase_event *outer = self->event;
        self->event = event;
        Py_XDECREF(PyObject_CallOneArg(callback, argument));
        self->event = outer;
        Py_DECREF(argument);
    }
    Py_DECREF(callback);
}

static void deliver(Handle *self, Role role, const phase_event *event) {
    if (self->released) {
        PyEval_RestoreThread(self->released);
        self->released = NULL;
    }
    PyObject *id = PyLong_FromUnsignedLongLong(event->id);
    PyObject *callbacks = id ? PyDict_GetItemWithError(self->callbacks, id) : NULL;
    if (callbacks) {
        Py_INCREF(callbacks);
        if (role != ROLE_FINALLY || PyDict_DelItem(self->callbacks, id) == 0)
            call(self, PyList_GET_ITEM(callbacks, role), event);
        Py_DECREF(callbacks);
    }
    Py_XDECREF(id);
    if (PyErr_Occurred())
        keep_exception(self);
}

void callbacks_then(phase_t *phase, const phase_event *event, void *self) {
    deliver(self, ROLE_THEN, event);
}

static void on_catch(phase_t *phase, const phase_event *event, void *self) {
    deliver(self, ROLE_CATCH, event);
}

static void on_finally(phase_t *phase, const phase_event *event, void *self) {
    deliver(self, ROLE_FINALLY, event);
}

bool callbacks_set(Handle *self, phase_id id, Role role, PyObject *callback) {
    if (callback == Py_None)
        return true;
    PyObject *key = PyLong_FromUnsignedLongLong(id);
    PyObject *empty = Py_BuildValue("[OOO]", Py_None, Py_None, Py_None);
    PyObject *callbacks = key && empty ? PyDict_SetDefault(self->callbacks, key, empty) : NULL;
    Py_XDECREF(key);
    Py_XDECREF(empty);
    if (!callbacks)
        return false;

    phase_finally(self->phase, id, on_finally);
    if (role == ROLE_CATCH)
        phase_catch(self->phase, id, on_catch);
    return PyList_SetItem(callbacks, role, Py_NewRef(callback)) == 0;
}
