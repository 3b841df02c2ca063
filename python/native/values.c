/* Converts text, columns and tensors to and from Python objects. */
#include "native.h"

PyObject *name_object(const char *text)
{
    return text ? text_object(text, strlen(text)) : Py_NewRef(Py_None);
}

PyObject *shape_object(const int64_t *shape, int ndim)
{
    PyObject *tuple = PyTuple_New(ndim);
    for (int i = 0; tuple && i < ndim; i++) {
        PyObject *length = shape[i] < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(shape[i]);
        PyTuple_SET_ITEM(tuple, i, length);
        if (!length)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *column_object(const fdl_column *column)
{
    PyObject *classes = column->classes ? PyList_New(column->class_count) : Py_NewRef(Py_None);
    for (int64_t i = 0; classes && column->classes && i < column->class_count; i++) {
        PyObject *name = name_object(column->classes[i]);
        PyList_SET_ITEM(classes, i, name);
        if (!name)
            Py_CLEAR(classes);
    }
    return Py_BuildValue("NsNN", name_object(column->name), fdl_dtype_name(column->dtype),
                         shape_object(column->shape, column->ndim), classes);
}

int to_dtype(PyObject *name, fdl_dtype *dtype)
{
    for (*dtype = 0; PyUnicode_Check(name) && fdl_dtype_name(*dtype); ++*dtype) {
        if (PyUnicode_CompareWithASCIIString(name, fdl_dtype_name(*dtype)) == 0)
            return true;
    }
    PyErr_Format(PyExc_TypeError, "Feedline has no dtype %R", name);
    return false;
}

static bool check_dimensions(Py_ssize_t ndim)
{
    if (ndim > FDL_MAX_DIMS)
        PyErr_Format(PyExc_ValueError, "a value has at most %d dimensions, not %zd", FDL_MAX_DIMS,
                     ndim);
    return ndim <= FDL_MAX_DIMS;
}

int to_value(PyObject *pair, value *view)
{
    *view = (value){0};
    if (pair == Py_None)
        return true;
    fdl_tensor *tensor = view->given = &view->tensor;
    PyObject *data = NULL;
    Py_buffer buffer;
    if (!PyArg_ParseTuple(pair, "O&O", to_dtype, &tensor->dtype, &data) ||
        PyObject_GetBuffer(data, &buffer, PyBUF_ND) != 0)
        return false;
    bool fits = check_dimensions(buffer.ndim);
    if (tensor->dtype == FDL_BYTES || tensor->dtype == FDL_TEXT) {
        view->string = (fdl_string){buffer.buf, (size_t)buffer.len};
        tensor->data = &view->string;
    } else if ((size_t)buffer.itemsize != fdl_dtype_size(tensor->dtype)) {
        PyErr_Format(PyExc_TypeError, "the array is not %s", fdl_dtype_name(tensor->dtype));
        fits = false;
    } else if (fits) {
        tensor->data = buffer.buf;
        for (; tensor->ndim < buffer.ndim; tensor->ndim++)
            tensor->shape[tensor->ndim] = buffer.shape[tensor->ndim];
    }
    PyBuffer_Release(&buffer);
    return fits;
}

void *alloc_in_keeper(PyObject *keeper, Py_ssize_t count, size_t size)
{
    PyObject *memory = PyByteArray_FromStringAndSize(NULL, (count + 1) * (Py_ssize_t)size);
    void *data = memory && PyList_Append(keeper, memory) == 0
                     ? memset(PyByteArray_AS_STRING(memory), 0, (size_t)count * size)
                     : NULL;
    Py_XDECREF(memory);
    return data;
}

const char **borrow_texts(PyObject *list, PyObject *keeper)
{
    const Py_ssize_t count = PyList_Size(list);
    const char **texts = count < 0 ? NULL : alloc_in_keeper(keeper, count, sizeof *texts);
    for (Py_ssize_t i = 0; texts && i < count; i++) {
        if (!PyArg_Parse(PyList_GET_ITEM(list, i), "y", &texts[i]))
            return NULL;
    }
    return texts;
}

int to_shape(PyObject *tuple, fdl_column *column)
{
    const Py_ssize_t ndim = PyTuple_Size(tuple);
    if (ndim < 0 || !check_dimensions(ndim))
        return false;
    for (column->ndim = 0; column->ndim < ndim; column->ndim++) {
        PyObject *length = PyTuple_GET_ITEM(tuple, column->ndim);
        column->shape[column->ndim] = FDL_VARIES;
        if (length != Py_None && !PyArg_Parse(length, "l", &column->shape[column->ndim]))
            return false;
    }
    return true;
}

static bool borrow_column(PyObject *tuple, PyObject *keeper, fdl_column *column)
{
    PyObject *classes = NULL;
    if (!PyArg_ParseTuple(tuple, "sO&O&O", &column->name, to_dtype, &column->dtype, to_shape,
                          column, &classes))
        return false;
    if (classes == Py_None)
        return true;
    column->classes = borrow_texts(classes, keeper);
    column->class_count = column->classes ? PyList_GET_SIZE(classes) : 0;
    return column->classes != NULL;
}

fdl_column *borrow_columns(PyObject *list, PyObject *keeper)
{
    const Py_ssize_t count = PyList_Size(list);
    fdl_column *columns = count < 0 ? NULL : alloc_in_keeper(keeper, count, sizeof *columns);
    for (Py_ssize_t i = 0; columns && i < count; i++) {
        if (!borrow_column(PyList_GET_ITEM(list, i), keeper, &columns[i]))
            return NULL;
    }
    return columns;
}
