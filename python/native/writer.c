/* Writing shards, record by record or from a pipeline. */
#include "native.h"

typedef struct writer {
    PyObject_HEAD fdl_writer
        *writer; /* NULL after close(); _writer.py makes only one call at a time */
    Py_ssize_t column_count;
} writer;

static PyObject *writer_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    const char *path = NULL;
    PyObject *types = NULL;
    int replace = false, seek_index = false;
    fdl_writer_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "yOnpp", &path, &types, &options.shard_size, &replace,
                          &seek_index))
        return NULL;
    options.replace = replace;
    options.no_seek_index = !seek_index;
    PyObject *keeper = PyList_New(0);
    const fdl_column *columns = keeper ? borrow_columns(types, keeper) : NULL;
    writer *self = columns ? (writer *)type->tp_alloc(type, 0) : NULL;
    fdl_error error;
    fdl_status status = FDL_OK;
    if (self) {
        self->column_count = PyList_GET_SIZE(types);
        WITHOUT_GIL(status = fdl_writer_open(path, columns, (int)self->column_count, &options,
                                             &self->writer, &error));
    }
    Py_XDECREF(keeper);
    if (status == FDL_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return raise_status(status, &error);
}

static void writer_free(writer *self)
{
    WITHOUT_GIL(fdl_writer_close(self->writer));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *add_with(writer *self, PyObject *list, PyObject *keeper)
{
    value *values = alloc_in_keeper(keeper, self->column_count, sizeof *values);
    fdl_tensor *tensors = alloc_in_keeper(keeper, self->column_count, sizeof *tensors);
    if (!values || !tensors)
        return NULL;
    for (Py_ssize_t i = 0; i < self->column_count; i++) {
        PyObject *pair = PyList_GetItem(list, i);
        if (!pair || !to_value(pair, &values[i]))
            return NULL;
        tensors[i] = values[i].tensor;
    }
    RETURN_CALL(fdl_writer_add(self->writer, tensors, &error));
}

static PyObject *add(writer *self, PyObject *list)
{
    PyObject *keeper = PyList_New(0), *result = keeper ? add_with(self, list, keeper) : NULL;
    Py_XDECREF(keeper);
    return result;
}

static PyObject *commit(writer *self, PyObject *unused)
{
    RETURN_CALL(fdl_writer_commit(self->writer, &error));
}

static PyObject *close_writer(writer *self, PyObject *unused)
{
    WITHOUT_GIL(fdl_writer_close(self->writer));
    self->writer = NULL;
    Py_RETURN_NONE;
}

PyTypeObject writer_type = {
    TYPE("Writer", writer),
    .tp_new = writer_new,
    .tp_dealloc = (destructor)writer_free,
    .tp_methods =
        (PyMethodDef[]){
            METHOD("add", add, METH_O),
            METHOD("commit", commit, METH_NOARGS),
            METHOD("close", close_writer, METH_NOARGS),
            {0},
        },
};

typedef struct pack_state {
    /* Called with the records done and the total; returns whether to continue. */
    PyObject *progress;
    PyObject *report; /* the final report */
} pack_state;

static fdl_status on_progress(void *context, int64_t done, int64_t total, fdl_error *error)
{
    if (exiting)
        return FDL_CANCELLED;
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *answer = PyObject_CallFunction(((pack_state *)context)->progress, "ll", done, total);
    const bool keep_going = answer == Py_True;
    Py_XDECREF(answer);
    PyGILState_Release(gil);
    return keep_going ? FDL_OK : FDL_CANCELLED;
}

static void on_report(void *context, const fdl_report *report, bool last)
{
    if (!last || exiting)
        return;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred())
        ((pack_state *)context)->report = report_object(report);
    PyGILState_Release(gil);
}

PyObject *pack(PyObject *module, PyObject *arguments)
{
    builder *from = NULL;
    const char *path = NULL;
    int replace = false, seek_index = false;
    pack_state job = {0};
    fdl_options run = {0};
    fdl_pack_options options = {sizeof options, &run, .progress = on_progress, .context = &job,
                                .report = on_report};
    if (!PyArg_ParseTuple(arguments, "O!O&ynppO", &builder_type, &from, to_options, &run, &path,
                          &options.shard_size, &replace, &seek_index, &job.progress))
        return NULL;
    options.replace = replace;
    options.no_seek_index = !seek_index;
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = fdl_pack(from->pipeline, path, &options, &error));
    if (status == FDL_OK)
        return job.report;
    Py_XDECREF(job.report);
    return PyErr_Occurred() ? NULL : raise_status(status, &error);
}
