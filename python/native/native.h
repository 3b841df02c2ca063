/* feedline._native: a thin wrapper of the C API as Python objects. _native.pyi lists them.
 *
 * The GIL is released around every call that may block or take long. Workers take the GIL only to
 * call a Python function, and never while they hold one of the library's locks. */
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

/* Makes a library call without the GIL, and returns None from the method or raises. The call's last
 * argument must be `&error`. */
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

/* Set when the interpreter exits. From then on, no library thread may start to take the GIL. */
extern atomic_bool exiting;

/* The number of calls into Python, and of iterators being closed, that are in progress. The exit
 * waits a while for them. Python kills a thread that asks for the GIL after the exit, and that can
 * abort the process if the thread has C++ frames on its stack. */
extern atomic_int unfinished;

/* Raises the exception for a status, and returns NULL. */
PyObject *raise_status(fdl_status status, const fdl_error *error);

/* Returns None for FDL_OK. Otherwise raises the exception, and returns NULL. */
PyObject *none_or_raise(fdl_status status, const fdl_error *error);

/* values.c. The functions named to_*() are converters for the "O&" format. */

/* Bytes that are not UTF-8 are escaped as in file names. */
PyObject *text_object(const char *text, size_t size);
PyObject *name_object(const char *text);

PyObject *shape_object(const int64_t *shape, int ndim);

/* (name, dtype, shape, classes) */
PyObject *column_object(const fdl_column *column);

int to_dtype(PyObject *name, fdl_dtype *dtype);

/* Sets only the column's shape, from a tuple in which None stands for FDL_VARIES. */
int to_shape(PyObject *tuple, fdl_column *column);

/* A view of a Python pair (dtype, contiguous array or bytes), valid as long as that pair. `given`
 * points to `tensor`, or is NULL if the object was None. */
typedef struct value {
    fdl_tensor tensor, *given;
    fdl_string string;
} value;
int to_value(PyObject *pair, value *view);

/* The results point into `list`. Any other memory that they need is added to the list `keeper`. */
const char **borrow_texts(PyObject *list, PyObject *keeper);
fdl_column *borrow_columns(PyObject *list, PyObject *keeper);

/* Zeroed memory that lives as long as the list `keeper`. */
void *alloc_in_keeper(PyObject *keeper, Py_ssize_t count, size_t size);

/* strings.c */

/* A string, or nested lists of them. The strings need no zero bytes. */
PyObject *strings_object(const fdl_tensor *tensor);

/* The same for a column of a batch. `recent` is NULL, or a list that starts empty, and that only
 * the calls for this column use. */
PyObject *column_strings_object(const fdl_tensor *tensor, PyObject *recent);

/* builder.c */

typedef struct builder {
    PyObject_HEAD fdl_pipeline *pipeline;
    PyObject *keeper; /* a list that keeps alive everything that the pipeline points to */
} builder;
extern PyTypeObject builder_type;

/* callback.c and chunk.c. Each callback's context is a Python function. */

extern PyTypeObject sample_type, chunk_type;
fdl_status call_for_sample(void *function, fdl_sample *given, fdl_error *error);
fdl_status call_for_chunk(void *function, fdl_columns *chunk, fdl_error *error);
void forget_thread(void *thread_state);
fdl_status call_for_arrow(void *function, struct ArrowArrayStream *stream, fdl_error *error);
fdl_status call_for_arrow_fields(void *function, const char *const *names, int count,
                                 struct ArrowArrayStream *stream, fdl_error *error);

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

/* Takes over the caller's reference to the batch. */
PyObject *batch_object(fdl_batch *taken);

/* report.c */

PyObject *report_object(const fdl_report *report);

/* table.c and writer.c */

extern PyTypeObject table_type, writer_type;
PyObject *pack(PyObject *module, PyObject *arguments);

#endif
