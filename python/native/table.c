/* The hash table. It is closed only when its last reference is dropped, so no call can overlap the
 * close. */
#include "native.h"

typedef struct table {
    PyObject_HEAD fdl_table *table;
} table;

static PyObject *table_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    fdl_table_options options = {.size = sizeof options};
    int normal = false;
    double centre = 0, deviation = 0;
    if (!PyArg_ParseTuple(arguments, "O&lzpddk", to_dtype, &options.dtype, &options.length,
                          &options.device, &normal, &centre, &deviation, &options.seed))
        return NULL;
    options.fill = normal ? FDL_FILL_NORMAL : FDL_FILL_CONSTANT;
    *(normal ? &options.mean : &options.constant) = centre;
    options.deviation = normal ? deviation : 0;
    table *self = (table *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = fdl_table_open(&options, &self->table, &error));
    if (status == FDL_OK)
        return (PyObject *)self;
    Py_DECREF(self);
    return raise_status(status, &error);
}

static void table_free(table *self)
{
    WITHOUT_GIL(fdl_table_close(self->table));
    Py_TYPE(self)->tp_free(self);
}

static fdl_status call_by_name(fdl_table *hash_table, const char *name, const fdl_tensor *keys,
                               const fdl_tensor *values, const fdl_tensor *flags, fdl_error *error)
{
    if (strcmp(name, "find") == 0)
        return fdl_table_find(hash_table, keys, values, flags, error);
    if (strcmp(name, "find_or_insert") == 0)
        return fdl_table_find_or_insert(hash_table, keys, values, error);
    if (strcmp(name, "insert") == 0)
        return flags ? fdl_table_insert_with_statuses(hash_table, keys, values, flags, error)
                     : fdl_table_insert(hash_table, keys, values, error);
    if (strcmp(name, "insert_if_absent") == 0)
        return fdl_table_insert_if_absent(hash_table, keys, values, flags, error);
    if (strcmp(name, "accumulate") == 0)
        return fdl_table_accumulate(hash_table, keys, values, error);
    if (strcmp(name, "erase") == 0)
        return fdl_table_erase(hash_table, keys, error);
    if (strcmp(name, "statuses") == 0)
        return fdl_table_statuses(hash_table, keys, flags, error);
    return fdl_fail(error, FDL_ERROR_USAGE, "a table has no call '%s'", name);
}

static PyObject *call(table *self, PyObject *arguments)
{
    const char *name = NULL;
    value keys, values, flags;
    if (!PyArg_ParseTuple(arguments, "sO&O&O&", &name, to_value, &keys, to_value, &values, to_value,
                          &flags))
        return NULL;
    RETURN_CALL(call_by_name(self->table, name, keys.given, values.given, flags.given, &error));
}

static PyObject *clear(table *self, PyObject *unused)
{
    RETURN_CALL(fdl_table_clear(self->table, &error));
}

static PyObject *reserve(table *self, PyObject *arguments)
{
    int64_t count = 0;
    if (!PyArg_ParseTuple(arguments, "l", &count))
        return NULL;
    RETURN_CALL(fdl_table_reserve(self->table, count, &error));
}

static PyObject *count_with(table *self, fdl_status (*count)(fdl_table *, int64_t *, fdl_error *))
{
    int64_t result = 0;
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = count(self->table, &result, &error));
    return status == FDL_OK ? PyLong_FromLongLong(result) : raise_status(status, &error);
}

static PyObject *size(table *self, PyObject *unused)
{
    return count_with(self, fdl_table_size);
}

static PyObject *capacity(table *self, PyObject *unused)
{
    return count_with(self, fdl_table_capacity);
}

static PyObject *is_dirty(table *self, PyObject *unused)
{
    bool dirty = false;
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = fdl_table_is_dirty(self->table, &dirty, &error));
    return status == FDL_OK ? PyBool_FromLong(dirty) : raise_status(status, &error);
}

/* Returns the number of entries, even if the arrays have too few rows for them. */
static PyObject *entries(table *self, PyObject *arguments)
{
    value keys, values;
    if (!PyArg_ParseTuple(arguments, "O&O&", to_value, &keys, to_value, &values))
        return NULL;
    int64_t count = 0;
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = fdl_table_entries(self->table, keys.given, values.given, &count, &error));
    return status == FDL_OK || count > keys.tensor.shape[0] ? PyLong_FromLongLong(count)
                                                            : raise_status(status, &error);
}

static fdl_status append_slice(void *list, fdl_table_slice slice, fdl_error *error)
{
    const PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *bytes = PyBytes_FromStringAndSize(slice.data, (Py_ssize_t)slice.size);
    const bool added = bytes && PyList_Append(list, bytes) == 0;
    Py_XDECREF(bytes);
    PyErr_Clear();
    PyGILState_Release(gil);
    return added ? FDL_OK : fdl_fail(error, FDL_ERROR_SYSTEM, "out of memory");
}

static PyObject *export(table *self, PyObject *arguments)
{
    int incremental = false;
    size_t slice_size = 0;
    PyObject *slices = NULL;
    if (!PyArg_ParseTuple(arguments, "pn", &incremental, &slice_size) || !(slices = PyList_New(0)))
        return NULL;
    const fdl_export_kind kind = incremental ? FDL_EXPORT_INCREMENTAL : FDL_EXPORT_FULL;
    fdl_table_receipt receipt = {0};
    fdl_error error;
    fdl_status status = FDL_OK;
    WITHOUT_GIL(status = fdl_table_export(self->table, kind, slice_size, append_slice, slices,
                                          &receipt, &error));
    if (status == FDL_OK)
        return Py_BuildValue("Nlk", slices, receipt.sequence, receipt.checksum);
    Py_DECREF(slices);
    return raise_status(status, &error);
}

static PyObject *confirm(table *self, PyObject *arguments)
{
    fdl_table_receipt receipt = {0};
    if (!PyArg_ParseTuple(arguments, "lk", &receipt.sequence, &receipt.checksum))
        return NULL;
    RETURN_CALL(fdl_table_confirm(self->table, receipt, &error));
}

static PyObject *import(table *self, PyObject *arguments)
{
    fdl_table_slice all = {0};
    if (!PyArg_ParseTuple(arguments, "y#", &all.data, &all.size))
        return NULL;
    RETURN_CALL(fdl_table_import(self->table, &all, 1, &error));
}

PyTypeObject table_type = {
    TYPE("Table", table),
    .tp_new = table_new,
    .tp_dealloc = (destructor)table_free,
    .tp_methods =
        (PyMethodDef[]){
            METHOD("call", call, METH_VARARGS),
            METHOD("clear", clear, METH_NOARGS),
            METHOD("reserve", reserve, METH_VARARGS),
            METHOD("size", size, METH_NOARGS),
            METHOD("capacity", capacity, METH_NOARGS),
            METHOD("is_dirty", is_dirty, METH_NOARGS),
            METHOD("entries", entries, METH_VARARGS),
            METHOD("export", export, METH_VARARGS),
            METHOD("confirm", confirm, METH_VARARGS),
            METHOD("load", import, METH_VARARGS),
            {0},
        },
};
