/* A handle's life and its loop. calls.c has the methods that start and set up jobs. */
#include "native.h"

#include <math.h>
#include <poll.h>

bool handle_usable(Handle *self) {
    if (self->dispatcher && self->dispatcher != PyThread_get_thread_ident())
        PyErr_SetString(PyExc_RuntimeError, "another thread is running this loop");
    else if (!self->phase)
        PyErr_SetString(PyExc_ValueError, "the loop is closed");
    else
        return true;
    return false;
}

PyObject *handle_raise(Handle *self, int negative_errno) {
    const char *message = phase_error(self->phase);
    PyObject *text = PyUnicode_DecodeFSDefault(message ? message : strerror(-negative_errno));
    PyObject *arguments = Py_BuildValue("iN", -negative_errno, text);

    if (arguments)
        PyErr_SetObject(PyExc_OSError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

static bool outside_callbacks(Handle *self) {
    if (!handle_usable(self))
        return false;
    if (self->dispatcher)
        PyErr_SetString(PyExc_RuntimeError, "a callback cannot run or close its own loop");
    return !self->dispatcher;
}

/* libphase may have to wait for the daemon. The first callback takes the GIL back, and keeps it. */
static void enter(Handle *self) {
    self->dispatcher = PyThread_get_thread_ident();
    self->released = PyEval_SaveThread();
}

/* False if a callback has raised an exception. */
static bool leave(Handle *self) {
    if (self->released)
        PyEval_RestoreThread(self->released);
    self->released = NULL;
    self->dispatcher = 0;
    if (!self->raised_type)
        return true;
    PyErr_Restore(self->raised_type, self->raised_value, self->raised_traceback);
    self->raised_type = self->raised_value = self->raised_traceback = NULL;
    return false;
}

static PyObject *handle_dispatch(Handle *self, PyObject *unused) {
    if (!outside_callbacks(self))
        return NULL;
    enter(self);
    int r = phase_dispatch(self->phase);
    if (!leave(self))
        return NULL;
    return r < 0 ? handle_raise(self, r) : PyBool_FromLong(r);
}

static PyObject *handle_close(Handle *self, PyObject *unused) {
    if (!self->phase)
        Py_RETURN_NONE;
    if (!outside_callbacks(self))
        return NULL;
    enter(self);
    phase_close(self->phase);
    bool clean = leave(self);
    self->phase = NULL;
    self->fd = -1;
    PyDict_Clear(self->callbacks);
    return clean ? Py_NewRef(Py_None) : NULL;
}

static PyObject *handle_fileno(Handle *self, PyObject *unused) {
    return PyLong_FromLong(self->fd);
}

/* It leaves libphase alone, so another thread may use the handle meanwhile. */
static PyObject *handle_wait(Handle *self, PyObject *args) {
    struct pollfd wanted = {.fd = self->fd, .events = POLLIN};
    double seconds = -1;

    if (!PyArg_ParseTuple(args, "|d", &seconds) || PyErr_CheckSignals() < 0)
        return NULL;
    if (self->fd < 0)
        Py_RETURN_TRUE; /* dispatch() says that it is closed */
    int milliseconds = seconds < 0 ? -1 : (int)fmin(ceil(seconds * 1000), INT_MAX);
    PyThreadState *thread = PyEval_SaveThread();
    int ready = poll(&wanted, 1, milliseconds);
    PyEval_RestoreThread(thread);
    if (ready < 0 && errno != EINTR)
        return PyErr_SetFromErrno(PyExc_OSError);
    return PyErr_CheckSignals() < 0 ? NULL : PyBool_FromLong(ready > 0);
}

static PyObject *handle_details(Handle *self, PyObject *unused) {
    if (!handle_usable(self))
        return NULL;
    if (!self->event || !self->event->details)
        Py_RETURN_NONE;
    const char *json = phase_json(self->phase, self->event);
    return json ? PyUnicode_FromString(json) : PyErr_NoMemory();
}

static PyObject *handle_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    unsigned flags = 0;

    if (!PyArg_ParseTuple(args, "|I", &flags))
        return NULL;
    Handle *self = (Handle *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->callbacks = PyDict_New();
    self->phase = phase_new(flags);
    self->fd = phase_fd(self->phase);
    if (self->callbacks && self->fd >= 0)
        return (PyObject *)self;
    if (self->callbacks)
        handle_raise(self, self->fd);
    Py_DECREF(self);
    return NULL;
}

static int handle_traverse(Handle *self, visitproc visit, void *arg) {
    Py_VISIT(self->callbacks);
    return 0;
}

static void handle_dealloc(Handle *self) {
    PyObject *type, *value, *traceback;

    PyObject_GC_UnTrack(self);
    PyErr_Fetch(&type, &value, &traceback);
    if (self->callbacks)
        PyDict_Clear(self->callbacks); /* so that none runs */
    phase_close(self->phase);
    Py_XDECREF(self->callbacks);
    PyErr_Restore(type, value, traceback);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef loop_methods[] = {
    {"close", (PyCFunction)handle_close, METH_NOARGS, NULL},
    {"details", (PyCFunction)handle_details, METH_NOARGS, NULL},
    {"dispatch", (PyCFunction)handle_dispatch, METH_NOARGS, NULL},
    {"fileno", (PyCFunction)handle_fileno, METH_NOARGS, NULL},
    {"wait", (PyCFunction)handle_wait, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyTypeObject handle_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "phased._native.Handle",
    .tp_basicsize = sizeof(Handle),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = handle_new,
    .tp_dealloc = (destructor)handle_dealloc,
    .tp_traverse = (traverseproc)handle_traverse,
    .tp_methods = loop_methods,
};

static bool add_calls(void) {
    for (PyMethodDef *call = call_methods; call->ml_name; call++) {
        PyObject *method = PyDescr_NewMethod(&handle_type, call);
        int r = method ? PyDict_SetItemString(handle_type.tp_dict, call->ml_name, method) : -1;
        Py_XDECREF(method);
        if (r < 0)
            return false;
    }
    PyType_Modified(&handle_type);
    return true;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {
        .m_base = PyModuleDef_HEAD_INIT, .m_name = "phased._native", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);

    if (module && PyModule_AddType(module, &handle_type) == 0 && add_calls() &&
        events_init(module) && PyModule_AddIntConstant(module, "NO_START", PHASE_NO_START) == 0 &&
        PyModule_AddIntConstant(module, "UNORDERED", PHASE_UNORDERED) == 0)
        return module;
    Py_XDECREF(module);
    return NULL;
}
