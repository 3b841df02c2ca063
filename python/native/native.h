/* feedline._native: the C API as Python objects, with no conveniences. _native.pyi lists them.
 *
 * The GIL is released around every call that may wait or work. Workers take it only to call a
 * Python function, and never while they hold a lock of the library's. */
#ifndef FEEDLINE_PYTHON_NATIVE_H
#define FEEDLINE_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <feedline/feedline.h>
#include <stdatomic.h>

#define WITHOUT_GIL(statement)                             \
    do {                                                   \
        PyThreadState *thread_state = PyEval_SaveThread(); \
        statement;                                         \
        PyEval_RestoreThread(thread_state);                \
    } while (0)

/* Returns None from a method, or raises, for a call whose last argument is `&error`. */
#define RETURN_CALL(call)                     \
    do {                                      \
        fdl_error error;                      \
        fdl_status status = FDL_OK;           \
        WITHOUT_GIL(status = (call));         \
        return none_or_raise(status, &error); \
    } while (0)

/* Begins a PyTypeObject whose instances are `object`. */
#define TYPE(name, object)                                                         \
    .ob_base = {.ob_base = {.ob_refcnt = 1}}, .tp_name = "feedline._native." name, \
    .tp_basicsize = sizeof(object)

#define METHOD(name, function, flags)                        \
    {                                                        \
        name, (PyCFunction)(void (*)(void))(function), flags \
    }

/* module.c */

/* Once set, no thread of the library's may begin to take the GIL. */
extern atomic_bool exiting;

/* Calls into Python and closings that are under way, for which the exit waits a while. Python ends
 * a thread that wants the GIL later, which can abort the process if C++ is on its stack. */
extern atomic_int unfinished;

/* Raises the exception for a status, and returns NULL. */
PyObject *raise_status(fdl_status status, const fdl_error *error);

/* None, or else NULL and an exception. */
PyObject *none_or_raise(fdl_status status, const fdl_error *error);

/* values.c. The functions named `to_` are converters for "O&". */

/* Bytes that are not UTF-8 are escaped as in file names. */
PyObject *text_object(const char *text, size_t size);
PyObject *name_object(const char *text);

PyObject *shape_object(const int64_t *shape, int ndim);

/* (name, dtype, shape, classes) */
PyObject *column_object(const fdl_column *column);

/* A string, or nested lists of them. */
PyObject *strings_object(const fdl_tensor *tensor);

int to_dtype(PyObject *name, fdl_dtype *dtype);

/* Sets the shape alone, from a tuple in which None stands for FDL_VARIES. */
int to_shape(PyObject *tuple, fdl_column *column);

/* A view of (dtype, contiguous array or bytes), valid while that is. None leaves `given` NULL. */
typedef struct value {
    fdl_tensor tensor, *given;
    fdl_string string;
} value;
int to_value(PyObject *pair, value *view);

/* These two borrow from `list`, and add to `keeper` what else the result needs. */
const char **borrow_texts(PyObject *list, PyObject *keeper);
fdl_column *borrow_columns(PyObject *list, PyObject *keeper);

/* Zeroed memory that lives as long as the list `keeper`. */
void *kept_memory(PyObject *keeper, Py_ssize_t count, size_t size);

/* builder.c */

typedef struct builder {
    PyObject_HEAD fdl_pipeline *pipeline;
    PyObject *keeper; /* a list of all that the pipeline points to */
} builder;
extern PyTypeObject builder_type;

/* callback.c. The context of each is a Python function. */

extern PyTypeObject sample_type;
fdl_status call_for_sample(void *function, fdl_sample *given, fdl_error *error);
void forget_thread(void *thread_state);
fdl_status call_for_arrow(void *function, struct ArrowArrayStream *stream, fdl_error *error);

/* drop_watch.c */

extern PyTypeObject drop_watch_type;

/* iterator.c */

extern PyTypeObject iterator_type;

/* The options borrow their text from the tuple. */
int to_options(PyObject *tuple, fdl_options *options);

/* batch.c */

typedef struct batch {
    PyObject_HEAD fdl_batch *batch;
} batch;
extern PyTypeObject batch_type, array_type;

/* Takes the reference. */
PyObject *batch_object(fdl_batch *taken);

/* report.c */

PyObject *report_object(const fdl_report *report);

/* table.c and writer.c */

extern PyTypeObject table_type, writer_type;
PyObject *pack(PyObject *module, PyObject *arguments);

#endif
