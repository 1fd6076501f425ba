/*
 * phased._worker: the messages that a worker process holds.
 *
 * A task may block, or hold the GIL, for any time. So libphase's callbacks here touch nothing of
 * Python's, and a thread that never takes the GIL turns the loop whenever Python has not.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <errno.h>
#include <phase.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/queue.h>

enum {
    TICK_MS = 100,
    GRACE_TICKS = 5000 / TICK_MS, /* for a revoked task to stop in */
    EXIT_STUCK = 124,
};

typedef struct Message {
    TAILQ_ENTRY(Message) link;
    phase_delivery delivery;
    bool taken, revoked, told; /* Python has it; it is no longer ours; Python knows that */
    unsigned ticks_revoked;
    size_t size;
    char data[];
} Message;

/* A process has one worker. `lock` guards all of it, and nobody waits for the GIL with it held. */
static struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, Message) held;
    phase_t *phase;
    phase_id id;
    pid_t pid;
    pthread_t main_thread;
    int loop_fd, wake_fd;
    int stop_signal; /* interrupts a plain task that is revoked; 0 for async tasks */
    bool turned;     /* by Python, since the last tick */
    bool news;       /* for take() */
    bool woken;      /* wake_fd is readable */
    bool ended, retired, closed;
    char *error;
} worker = {.lock = PTHREAD_MUTEX_INITIALIZER, .held = TAILQ_HEAD_INITIALIZER(worker.held)};

static Message *find(uint64_t lease) {
    Message *message;

    TAILQ_FOREACH(message, &worker.held, link) {
        if (message->delivery.lease == lease)
            return message;
    }
    return NULL;
}

/* ---- libphase's callbacks ---- */

static void on_message(phase_t *phase, const phase_event *event, void *context) {
    Message *message = malloc(sizeof(*message) + event->size);

    if (!message) {
        phase_fail(phase, event->delivery, 1, "the worker is out of memory", NULL, NULL);
        return;
    }
    *message = (Message){.delivery = event->delivery, .size = event->size};
    memcpy(message->data, event->data, event->size);
    TAILQ_INSERT_TAIL(&worker.held, message, link);
    worker.news = true;
}

static void on_revoked(phase_t *phase, const phase_event *event, void *context) {
    Message *message = find(event->delivery.lease);

    if (!message)
        return;
    if (!message->taken) {
        TAILQ_REMOVE(&worker.held, message, link);
        free(message);
        return;
    }
    message->revoked = worker.news = true;
    if (worker.stop_signal) {
        /* The next message must not wait for this task, nor meet what it leaves half done. */
        worker.retired = true;
        phase_finish(phase, worker.id);
        pthread_kill(worker.main_thread, worker.stop_signal);
    }
}

static void on_end(phase_t *phase, const phase_event *event, void *context) {
    if (event->status != PHASE_OK)
        worker.error = strdup(event->message);
}

static void on_refused(phase_t *phase, const phase_event *event, void *context) {
    if (event->error != ESTALE)
        dprintf(STDERR_FILENO, "phased: %s\n", event->message);
}

/* ---- Turning the loop ---- */

static void turn(void) {
    if (worker.ended)
        return;
    int r = phase_dispatch(worker.phase);
    if (r < 0 && !worker.error)
        worker.error = strdup(phase_error(worker.phase));
    if (r <= 0)
        worker.ended = worker.news = true;
}

static void exit_if_stuck(void) {
    Message *message;

    TAILQ_FOREACH(message, &worker.held, link) {
        if (message->revoked && ++message->ticks_revoked > GRACE_TICKS) {
            dprintf(STDERR_FILENO, "phased: job %" PRIu64 " does not stop, so its process ends\n",
                    message->delivery.job);
            phase_cancel(worker.phase, worker.id);
            phase_close(worker.phase);
            _exit(EXIT_STUCK);
        }
    }
}

static void *keep_leases(void *unused) {
    for (;;) {
        poll(NULL, 0, TICK_MS);
        pthread_mutex_lock(&worker.lock);
        if (worker.closed) {
            pthread_mutex_unlock(&worker.lock);
            return NULL;
        }
        if (!worker.turned)
            turn();
        worker.turned = false;
        if (worker.news && !worker.woken)
            worker.woken = eventfd_write(worker.wake_fd, 1) == 0;
        exit_if_stuck();
        pthread_mutex_unlock(&worker.lock);
    }
}

static int start_thread(void) {
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int r = pthread_create(&thread, NULL, keep_leases, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r ? r : pthread_detach(thread);
}

/* ---- Python's calls ---- */

static bool lock(void) {
    if (worker.pid != getpid() || worker.closed) {
        PyErr_SetString(PyExc_RuntimeError, "this process is not the task's worker");
        return false;
    }
    pthread_mutex_lock(&worker.lock);
    return true;
}

static PyObject *unlock(void) {
    pthread_mutex_unlock(&worker.lock);
    Py_RETURN_NONE;
}

static PyObject *parse_duration(PyObject *module, PyObject *args) {
    const char *text;
    int64_t ns;

    if (!PyArg_ParseTuple(args, "s", &text))
        return NULL;
    if (phase_parse_duration(text, &ns) < 0)
        return PyErr_Format(PyExc_ValueError, "'%s' is not a duration, such as 90s or 1h30m", text);
    return PyLong_FromLongLong(ns);
}

static PyObject *die_with_parent(PyObject *module, PyObject *unused) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    Py_RETURN_NONE;
}

static PyObject *start(PyObject *module, PyObject *args) {
    const char *queue;
    unsigned window;
    long long lease;

    if (worker.phase)
        return PyErr_Format(PyExc_RuntimeError, "a process has only one worker");
    if (!PyArg_ParseTuple(args, "sILi", &queue, &window, &lease, &worker.stop_signal))
        return NULL;
    worker.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker.wake_fd < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    worker.phase = phase_new(PHASE_UNORDERED);
    if (!worker.phase)
        return PyErr_NoMemory();
    worker.pid = getpid();
    worker.main_thread = pthread_self();
    worker.id = phase_work(worker.phase, queue, on_message, NULL);
    phase_set_window(worker.phase, worker.id, window);
    if (lease > 0)
        phase_set_lease(worker.phase, worker.id, lease);
    phase_on_revoked(worker.phase, worker.id, on_revoked);
    phase_finally(worker.phase, worker.id, on_end);
    worker.loop_fd = phase_fd(worker.phase);

    errno = start_thread();
    if (errno)
        return PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("ii", worker.loop_fd, worker.wake_fd);
}

/* Returns early for a signal, and after a tick in case one came just before the wait. */
static void turn_until_news(bool wait) {
    struct pollfd fds[] = {{worker.loop_fd, POLLIN, 0}, {worker.wake_fd, POLLIN, 0}};
    eventfd_t count;
    bool news;

    do {
        pthread_mutex_lock(&worker.lock);
        if (worker.woken)
            worker.woken = eventfd_read(worker.wake_fd, &count) != 0;
        turn();
        worker.turned = true;
        news = worker.news;
        pthread_mutex_unlock(&worker.lock);
    } while (wait && !news && poll(fds, 2, TICK_MS) > 0);
}

static int tell(PyObject *list, Message *message) {
    unsigned long long lease = message->delivery.lease, job = message->delivery.job;
    PyObject *item;

    if (!message->taken)
        item = Py_BuildValue("KKIy#", lease, job, message->delivery.attempt, message->data,
                             (Py_ssize_t)message->size);
    else if (message->revoked && !message->told)
        item = Py_BuildValue("KKIO", lease, job, message->delivery.attempt, Py_None);
    else
        return 0;
    message->taken = true;
    message->told = message->revoked;
    int r = item ? PyList_Append(list, item) : -1;
    Py_XDECREF(item);
    return r;
}

static PyObject *take(PyObject *module, PyObject *wait) {
    PyThreadState *thread = PyEval_SaveThread();
    turn_until_news(wait == Py_True);
    PyEval_RestoreThread(thread);

    if (!lock())
        return NULL;
    /* A collection could run a finalizer that lets in another thread, which wants the lock. */
    int collecting = PyGC_Disable();
    PyObject *list = PyList_New(0);
    for (Message *each = TAILQ_FIRST(&worker.held); each && list && worker.news;
         each = TAILQ_NEXT(each, link)) {
        if (tell(list, each) < 0)
            Py_CLEAR(list);
    }
    worker.news = false;
    bool ended = worker.ended;
    pthread_mutex_unlock(&worker.lock);
    if (collecting)
        PyGC_Enable();
    return Py_BuildValue("NN", list, PyBool_FromLong(ended));
}

/* Forgets a message. True if it is still this worker's to settle. */
static bool release(uint64_t lease, phase_delivery *ret) {
    Message *message = find(lease);

    if (!message)
        return false;
    bool ours = !message->revoked;
    *ret = message->delivery;
    TAILQ_REMOVE(&worker.held, message, link);
    free(message);
    return ours;
}

static PyObject *complete(PyObject *module, PyObject *args) {
    unsigned long long lease;
    const char *result;
    Py_ssize_t size;
    phase_delivery delivery;

    if (!PyArg_ParseTuple(args, "Ky#", &lease, &result, &size) || !lock())
        return NULL;
    if (release(lease, &delivery)) {
        phase_id id = phase_complete(worker.phase, delivery, result, (size_t)size, NULL, NULL);
        phase_catch(worker.phase, id, on_refused);
    }
    return unlock();
}

static PyObject *fail(PyObject *module, PyObject *args) {
    unsigned long long lease;
    const char *reason, *result;
    Py_ssize_t size;
    int permanent;
    long long delay;
    phase_delivery delivery;

    if (!PyArg_ParseTuple(args, "Kyy#pL", &lease, &reason, &result, &size, &permanent, &delay) ||
        !lock())
        return NULL;
    if (release(lease, &delivery)) {
        phase_id id = phase_fail(worker.phase, delivery, 1, reason, NULL, NULL);
        phase_set_result(worker.phase, id, result, (size_t)size);
        if (permanent)
            phase_set_permanent(worker.phase, id);
        if (delay >= 0)
            phase_set_retry_after(worker.phase, id, delay);
        phase_catch(worker.phase, id, on_refused);
    }
    return unlock();
}

static PyObject *progress(PyObject *module, PyObject *args) {
    unsigned long long lease;
    double fraction;

    if (!PyArg_ParseTuple(args, "Kd", &lease, &fraction) || !lock())
        return NULL;
    Message *message = find(lease);
    if (message && !message->revoked)
        phase_progress(worker.phase, message->delivery, fraction);
    return unlock();
}

static PyObject *finish(PyObject *module, PyObject *unused) {
    if (!lock())
        return NULL;
    phase_finish(worker.phase, worker.id);
    return unlock();
}

static PyObject *close_worker(PyObject *module, PyObject *unused) {
    if (!lock())
        return NULL;
    worker.closed = true;
    phase_close(worker.phase);
    pthread_mutex_unlock(&worker.lock);
    PyObject *error = worker.error ? PyUnicode_DecodeFSDefault(worker.error) : Py_NewRef(Py_None);
    return Py_BuildValue("NN", error, PyBool_FromLong(worker.retired));
}

static PyMethodDef methods[] = {
    {"parse_duration", parse_duration, METH_VARARGS, NULL},
    {"die_with_parent", die_with_parent, METH_NOARGS, NULL},
    {"start", start, METH_VARARGS, NULL},
    {"take", take, METH_O, NULL},
    {"complete", complete, METH_VARARGS, NULL},
    {"fail", fail, METH_VARARGS, NULL},
    {"progress", progress, METH_VARARGS, NULL},
    {"finish", finish, METH_NOARGS, NULL},
    {"close", close_worker, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__worker(void);

PyMODINIT_FUNC PyInit__worker(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "phased._worker", .m_size = -1,
                                 .m_methods = methods};
    return PyModule_Create(&module);
}
