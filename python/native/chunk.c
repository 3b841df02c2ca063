/* The chunk that a batched Python function works on. feedline/_batched.py has checked that what is
 * written has the column's dtype, and as many elements as its shapes say. A call on the chunk that
 * fails ends the run by itself, with its own message. */
#include "call.h"

static PyObject *input(call *self, PyObject *arguments)
{
    int position = 0;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "i", &position))
        return NULL;
    const fdl_column *column = fdl_columns_input(self->chunk, position);
    return column ? column_object(column) : Py_NewRef(Py_None);
}

static PyObject *integers_object(const int64_t *integers, int64_t count)
{
    return PyByteArray_FromStringAndSize((const char *)integers, count * (int64_t)sizeof *integers);
}

static PyObject *row_count(call *self, PyObject *unused)
{
    return call_is_live(self) ? PyLong_FromLongLong(fdl_columns_row_count(self->chunk)) : NULL;
}

static PyObject *indices(call *self, PyObject *unused)
{
    return call_is_live(self) ? integers_object(fdl_columns_indices(self->chunk),
                                                fdl_columns_row_count(self->chunk))
                              : NULL;
}

static PyObject *string_list(const fdl_values *values, int64_t count)
{
    fdl_string *strings = PyMem_New(fdl_string, (size_t)count);
    if (!strings)
        return PyErr_NoMemory();
    const int64_t *offsets = values->string_offsets;
    for (int64_t i = 0; i < count; i++)
        strings[i] = (fdl_string){(const char *)values->data + offsets[i],
                                  (size_t)(offsets[i + 1] - offsets[i])};
    PyObject *list =
        strings_object(&(fdl_tensor){strings, values->column->dtype, FDL_HOST, 1, {count}});
    PyMem_Free(strings);
    return list;
}

/* Gives (elements, shapes). The elements are a bytearray of numbers, or a flat list of strings. The
 * shapes are a bytearray of int64, or None if no length varies. */
static PyObject *read_column(call *self, PyObject *arguments)
{
    const char *name = NULL;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "s", &name))
        return NULL;
    const fdl_values values = fdl_columns_read(self->chunk, fdl_columns_find(self->chunk, name));
    if (!values.data)
        return PyErr_Format(PyExc_RuntimeError, "column '%s' cannot be read", name);
    const fdl_column *column = values.column;
    const int64_t rows = fdl_columns_row_count(self->chunk);
    int64_t count = values.offsets ? values.offsets[rows] : rows;
    for (int i = 0; !values.offsets && i < column->ndim; i++)
        count *= column->shape[i];
    return Py_BuildValue(
        "NN",
        values.string_offsets ? string_list(&values, count)
                              : PyByteArray_FromStringAndSize(
                                    values.data, count * (int64_t)fdl_dtype_size(column->dtype)),
        values.shapes ? integers_object(values.shapes, rows * column->ndim) : Py_NewRef(Py_None));
}

/* Takes a column's name, its numbers and its shapes. */
static PyObject *write_numbers(call *self, PyObject *arguments)
{
    const char *name = NULL;
    value numbers, shapes;
    if (!call_is_live(self) ||
        !PyArg_ParseTuple(arguments, "sO&O&", &name, to_value, &numbers, to_value, &shapes))
        return NULL;
    const fdl_tensor *from = &numbers.tensor;
    void *to =
        fdl_columns_write(self->chunk, fdl_columns_find(self->chunk, name), shapes.tensor.data);
    if (to && from->data)
        memcpy(to, from->data, (size_t)fdl_tensor_count(from) * fdl_dtype_size(from->dtype));
    Py_RETURN_NONE;
}

/* Takes a column's name, the bytes of its strings, their offsets, and its shapes. */
static PyObject *write_strings(call *self, PyObject *arguments)
{
    const char *name = NULL, *bytes = NULL;
    Py_ssize_t size = 0;
    value offsets, shapes;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "sy#O&O&", &name, &bytes, &size,
                                                 to_value, &offsets, to_value, &shapes))
        return NULL;
    char *to = fdl_columns_write_strings(self->chunk, fdl_columns_find(self->chunk, name),
                                         shapes.tensor.data, offsets.tensor.data);
    if (to)
        memcpy(to, bytes, (size_t)size);
    Py_RETURN_NONE;
}

static PyObject *draw(call *self, PyObject *arguments)
{
    int64_t row = 0;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "l", &row))
        return NULL;
    return PyFloat_FromDouble(fdl_columns_random(self->chunk, row));
}

/* Takes a byte for each row, and drops the rows whose byte is zero. */
static PyObject *keep(call *self, PyObject *arguments)
{
    const char *mask = NULL;
    Py_ssize_t count = 0;
    if (!call_is_live(self) || !PyArg_ParseTuple(arguments, "y#", &mask, &count))
        return NULL;
    for (Py_ssize_t row = 0; row < count; row++) {
        if (!mask[row])
            fdl_columns_drop(self->chunk, row);
    }
    Py_RETURN_NONE;
}

PyTypeObject chunk_type = {
    TYPE("Chunk", call),
    .tp_methods =
        (PyMethodDef[]){
            METHOD("input", input, METH_VARARGS),
            METHOD("row_count", row_count, METH_NOARGS),
            METHOD("indices", indices, METH_NOARGS),
            METHOD("read", read_column, METH_VARARGS),
            METHOD("write", write_numbers, METH_VARARGS),
            METHOD("write_strings", write_strings, METH_VARARGS),
            METHOD("random", draw, METH_VARARGS),
            METHOD("keep", keep, METH_VARARGS),
            METHOD("fail", call_fail, METH_VARARGS),
            {0},
        },
};

fdl_status call_for_chunk(void *function, fdl_columns *chunk, fdl_error *error)
{
    return call_python(function, &chunk_type, chunk, fdl_columns_local(chunk), error);
}
