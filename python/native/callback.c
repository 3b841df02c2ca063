/* Calls from the library's threads into Python. */
#include "call.h"

bool call_is_live(const call *self)
{
    if (!self->given)
        PyErr_SetString(PyExc_RuntimeError, "the function's call has ended");
    return self->given != NULL;
}

static PyObject *input(call *self, PyObject *arguments)
{
    int position = 0;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "i", &position))
        return NULL;
    const fdl_column *column = fdl_sample_input(self->sample, position);
    return column ? column_object(column) : Py_NewRef(Py_None);
}

/* A failure of a call on the sample ends the run by itself, with its own message. */
static PyObject *read_column(call *self, PyObject *arguments)
{
    const char *name = NULL;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    const fdl_tensor tensor = fdl_sample_read(self->sample, fdl_sample_column(self->sample, name));
    if (tensor.dtype == FDL_TEXT || tensor.dtype == FDL_BYTES)
        return strings_object(&tensor);
    const int64_t size = fdl_tensor_count(&tensor) * (int64_t)fdl_dtype_size(tensor.dtype);
    return Py_BuildValue("sNN", fdl_dtype_name(tensor.dtype),
                         shape_object(tensor.shape, tensor.ndim),
                         PyByteArray_FromStringAndSize(tensor.data, size));
}

/* The caller has given the value its column's dtype and number of dimensions. */
static PyObject *write_column(call *self, PyObject *arguments)
{
    const char *name = NULL;
    value view;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "sO&", &name, to_value, &view))
        return NULL;
    const int column = fdl_sample_column(self->sample, name);
    const fdl_tensor *tensor = &view.tensor;
    void *to = NULL;
    if (view.string.data) {
        if ((to = fdl_sample_write_string(self->sample, column, view.string.size)))
            memcpy(to, view.string.data, view.string.size);
    } else if ((to = fdl_sample_write(self->sample, column, tensor->shape)) && tensor->data) {
        memcpy(to, tensor->data, (size_t)fdl_tensor_count(tensor) * fdl_dtype_size(tensor->dtype));
    }
    Py_RETURN_NONE;
}

/* Takes a column's name, a shape, and a flat list with a bytes object for each element. Scratch
 * memory lives as long as the sample. */
static PyObject *write_strings(call *self, PyObject *arguments)
{
    fdl_column column = {0};
    PyObject *list = NULL;
    if (!call_is_live(self) ||
        !PyArg_ParseTuple(arguments, "sO&O!", &column.name, to_shape, &column, &PyList_Type, &list))
        return NULL;
    const size_t count = (size_t)PyList_GET_SIZE(list);
    fdl_string *strings = fdl_sample_scratch(self->sample, count * sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        char *given = NULL;
        Py_ssize_t size = 0;
        if (PyBytes_AsStringAndSize(PyList_GET_ITEM(list, i), &given, &size) != 0)
            return NULL;
        char *own = fdl_sample_scratch(self->sample, (size_t)size + 1);
        if (!own)
            Py_RETURN_NONE;
        strings[i] = (fdl_string){memcpy(own, given, (size_t)size + 1), (size_t)size};
    }
    if (strings)
        fdl_sample_lend(self->sample, fdl_sample_column(self->sample, column.name), strings,
                        column.shape);
    Py_RETURN_NONE;
}

static PyObject *index_of(call *self, PyObject *unused)
{
    return call_is_live(self) ? PyLong_FromLongLong(fdl_sample_index(self->sample)) : NULL;
}

static PyObject *draw(call *self, PyObject *unused)
{
    return call_is_live(self) ? PyFloat_FromDouble(fdl_sample_random(self->sample)) : NULL;
}

static PyObject *key(call *self, PyObject *unused)
{
    return call_is_live(self) ? PyLong_FromUnsignedLongLong(fdl_sample_key(self->sample)) : NULL;
}

static PyObject *drop(call *self, PyObject *unused)
{
    if (!call_is_live(self))
        return NULL;
    fdl_sample_drop(self->sample);
    Py_RETURN_NONE;
}

static PyObject *emit(call *self, PyObject *unused)
{
    return call_is_live(self) ? PyBool_FromLong(fdl_sample_emit(self->sample)) : NULL;
}

static PyObject *end(call *self, PyObject *unused)
{
    self->status = FDL_END;
    Py_RETURN_NONE;
}

PyObject *call_fail(call *self, PyObject *arguments)
{
    const char *message = NULL;
    int bad_data = false;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "yp", &message, &bad_data))
        return NULL;
    self->status =
        fdl_fail(self->error, bad_data ? FDL_ERROR_DATA : FDL_ERROR_USAGE, "%s", message);
    Py_RETURN_NONE;
}

PyTypeObject sample_type = {
    TYPE("Sample", call),
    .tp_methods =
        (PyMethodDef[]){
            METHOD("input", input, METH_VARARGS),
            METHOD("read", read_column, METH_VARARGS),
            METHOD("write", write_column, METH_VARARGS),
            METHOD("write_strings", write_strings, METH_VARARGS),
            METHOD("index", index_of, METH_NOARGS),
            METHOD("random", draw, METH_NOARGS),
            METHOD("key", key, METH_NOARGS),
            METHOD("drop", drop, METH_NOARGS),
            METHOD("emit", emit, METH_NOARGS),
            METHOD("end", end, METH_NOARGS),
            METHOD("fail", call_fail, METH_VARARGS),
            {0},
        },
};

/* The package's wrappers catch what users' functions raise. So an exception here is a bug in the
 * package, or a Ctrl-C that came between their handlers. */
static fdl_status fail_uncaught(void *function, fdl_error *error)
{
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        PyErr_Clear();
        PyErr_SetInterrupt();
    } else {
        PyErr_WriteUnraisable(function);
    }
    return fdl_fail(error, FDL_ERROR_USAGE, "the call to Python failed");
}

/* A worker keeps one thread state, which is quicker and lets threading.local() work. */
static void keep_thread_state(void **local)
{
    if (*local || PyGILState_GetThisThreadState())
        return;
    PyGILState_Ensure();
    *local = PyEval_SaveThread();
}

void forget_thread(void *thread_state)
{
    if (exiting)
        return;
    PyEval_RestoreThread(thread_state);
    PyGILState_Release(PyGILState_UNLOCKED);
}

/* A call is counted before `exiting` is read. So either the interpreter's exit sees the call, or
 * the call sees the exit. */
static bool begin_call(void)
{
    unfinished++;
    if (!exiting)
        return true;
    unfinished--;
    return false;
}

fdl_status call_python(void *function, PyTypeObject *type, void *given, void **local,
                       fdl_error *error)
{
    if (!begin_call())
        return fdl_fail(error, FDL_CANCELLED, "Python is exiting");
    keep_thread_state(local);
    const PyGILState_STATE gil = PyGILState_Ensure();
    call *self = PyObject_New(call, type);
    PyObject *result = NULL;
    if (self) {
        *self = (call){self->ob_base, {given}, FDL_OK, error};
        result = PyObject_CallOneArg(function, (PyObject *)self);
        self->given = NULL;
    }
    const fdl_status status = result ? self->status : fail_uncaught(function, error);
    Py_XDECREF(result);
    Py_XDECREF(self);
    PyGILState_Release(gil);
    unfinished--;
    return status;
}

fdl_status call_for_sample(void *function, fdl_sample *given, fdl_error *error)
{
    return call_python(function, &sample_type, given, fdl_sample_local(given), error);
}

/* The function gets the names as a list. It returns the capsule of an Arrow stream, an error
 * message as bytes, or None if it cannot leave out fields. */
fdl_status call_for_arrow_fields(void *function, const char *const *names, int count,
                                 struct ArrowArrayStream *stream, fdl_error *error)
{
    if (!begin_call())
        return fdl_fail(error, FDL_CANCELLED, "Python is exiting");
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyList_SET_ITEM(list, i, name_object(names[i]));
        if (!PyList_GET_ITEM(list, i))
            Py_CLEAR(list);
    }
    PyObject *result = list ? PyObject_CallOneArg(function, list) : NULL;
    Py_XDECREF(list);
    struct ArrowArrayStream *given = NULL;
    fdl_status status = FDL_OK;
    if (result == Py_None) {
        status = FDL_END;
    } else if (result && PyBytes_Check(result)) {
        status = fdl_fail(error, FDL_ERROR_USAGE, "%s", PyBytes_AS_STRING(result));
    } else if (result && (given = PyCapsule_GetPointer(result, "arrow_array_stream"))) {
        *stream = *given;
        given->release = NULL;
    } else {
        status = fail_uncaught(function, error);
    }
    Py_XDECREF(result);
    PyGILState_Release(gil);
    unfinished--;
    return status;
}

fdl_status call_for_arrow(void *function, struct ArrowArrayStream *stream, fdl_error *error)
{
    return call_for_arrow_fields(function, NULL, 0, stream, error);
}
