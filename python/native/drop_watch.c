/* A DropWatch calls its callback when it is freed, and tells the callback whether an exception was
 * propagating. Python hides that from __del__. */
#include "native.h"

typedef struct drop_watch {
    PyObject_HEAD PyObject *callback;
} drop_watch;

static PyObject *watch_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *callback = NULL;
    if (!PyArg_ParseTuple(arguments, "O", &callback))
        return NULL;
    drop_watch *self = (drop_watch *)type->tp_alloc(type, 0);
    if (self)
        self->callback = Py_NewRef(callback);
    return (PyObject *)self;
}

/* `break` closes the generators around a loop with GeneratorExit, which is not an interruption. */
static void watch_free(drop_watch *self)
{
    const bool interrupted = PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_GeneratorExit);
    PyObject *type = NULL, *exception = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyObject *result = PyObject_CallOneArg(self->callback, interrupted ? Py_True : Py_False);
    if (!result)
        PyErr_WriteUnraisable(self->callback);
    Py_XDECREF(result);
    Py_DECREF(self->callback);
    PyErr_Restore(type, exception, traceback);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject drop_watch_type = {
    TYPE("DropWatch", drop_watch),
    .tp_new = watch_new,
    .tp_dealloc = (destructor)watch_free,
};
