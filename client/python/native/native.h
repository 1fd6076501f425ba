/* The extension module phased._native: libphase, call for call. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <phase.h>

typedef struct Handle {
    PyObject ob_base;
    phase_t *phase;           /* NULL once it is closed */
    int fd;                   /* phase_fd(), or -1 once it is closed */
    PyObject *callbacks;      /* for each job's id, a list that Role indexes */
    unsigned long dispatcher; /* the thread that is inside libphase, or 0 */
    PyThreadState *released;  /* that thread's state, while it does without the GIL */
    const phase_event *event; /* whose callback is running */
    PyObject *raised_type, *raised_value, *raised_traceback; /* by a callback */
} Handle;

typedef enum Role {
    ROLE_THEN,
    ROLE_CATCH,
    ROLE_FINALLY
} Role;

/* module.c. Those that return a pointer or a bool set an exception with NULL or false. */
bool handle_usable(Handle *self);
PyObject *handle_raise(Handle *self, int negative_errno);

/* callbacks.c */
bool events_init(PyObject *module);
bool callbacks_set(Handle *self, phase_id id, Role role, PyObject *callback);
phase_callback callbacks_then;

/* calls.c */
extern PyMethodDef call_methods[];
