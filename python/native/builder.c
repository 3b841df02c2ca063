/* An fdl_pipeline, with the Python objects that it points to. */
#include "native.h"

static PyObject *builder_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    builder *self = (builder *)type->tp_alloc(type, 0);
    if (self && !(self->keeper = PyList_New(0)))
        Py_CLEAR(self);
    if (self)
        self->pipeline = fdl_pipeline_new();
    return (PyObject *)self;
}

static int builder_traverse(builder *self, visitproc visit, void *arg)
{
    Py_VISIT(self->keeper);
    return 0;
}

static void builder_free(builder *self)
{
    PyObject_GC_UnTrack(self);
    fdl_pipeline_free(self->pipeline);
    Py_XDECREF(self->keeper);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *pass_text(builder *self, PyObject *bytes,
                           void (*call)(fdl_pipeline *, const char *))
{
    const char *text = NULL;
    if (!PyArg_Parse(bytes, "y", &text))
        return NULL;
    WITHOUT_GIL(call(self->pipeline, text));
    Py_RETURN_NONE;
}

static PyObject *load(builder *self, PyObject *path)
{
    return pass_text(self, path, fdl_pipeline_load);
}

static PyObject *parse(builder *self, PyObject *yaml)
{
    return pass_text(self, yaml, fdl_pipeline_parse);
}

static PyObject *add(builder *self, PyObject *name)
{
    const char *text = NULL;
    if (!PyArg_Parse(name, "y", &text))
        return NULL;
    fdl_pipeline_add(self->pipeline, text);
    Py_RETURN_NONE;
}

static PyObject *set(builder *self, PyObject *arguments)
{
    const char *name = NULL, *text = NULL;
    if (!PyArg_ParseTuple(arguments, "sy", &name, &text))
        return NULL;
    fdl_pipeline_set(self->pipeline, name, text);
    Py_RETURN_NONE;
}

/* Python keeps the values, which may be lists, so the library is given only their names. */
static PyObject *defaults(builder *self, PyObject *names)
{
    const char **given = borrow_texts(names, self->keeper), *name = NULL, *text = NULL;
    if (!given)
        return NULL;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(names); i++)
        fdl_pipeline_define(self->pipeline, given[i], "");
    fdl_error error;
    const fdl_status status = fdl_pipeline_check_variables(self->pipeline, &error);
    PyObject *found = status == FDL_OK ? PyDict_New() : raise_status(status, &error);
    for (int i = 0; found && fdl_pipeline_default(self->pipeline, i, &name, &text); i++) {
        PyObject *object = name_object(text);
        if (!object || PyDict_SetItemString(found, name, object) != 0)
            Py_CLEAR(found);
        Py_XDECREF(object);
    }
    return found;
}

static PyObject *set_list(builder *self, PyObject *arguments)
{
    const char *name = NULL, **texts = NULL;
    PyObject *list = NULL;
    if (!PyArg_ParseTuple(arguments, "sO", &name, &list) ||
        !(texts = borrow_texts(list, self->keeper)))
        return NULL;
    fdl_pipeline_set_list(self->pipeline, name, texts, (int)PyList_GET_SIZE(list));
    Py_RETURN_NONE;
}

/* The records are a list of bytes, or an array of bytes. */
static const void *borrow_records(PyObject *records, PyObject *keeper)
{
    if (!PyList_Check(records)) {
        PyObject *view = PyMemoryView_FromObject(records);
        const bool kept = view && PyList_Append(keeper, view) == 0;
        Py_XDECREF(view);
        return kept ? PyMemoryView_GET_BUFFER(view)->buf : NULL;
    }
    fdl_string *strings = alloc_in_keeper(keeper, PyList_GET_SIZE(records), sizeof *strings);
    for (Py_ssize_t i = 0; strings && i < PyList_GET_SIZE(records); i++) {
        Py_ssize_t size = 0;
        if (PyBytes_AsStringAndSize(PyList_GET_ITEM(records, i), (char **)&strings[i].data, &size))
            return NULL;
        strings[i].size = (size_t)size;
    }
    return strings;
}

static PyObject *add_arrays(builder *self, PyObject *arguments)
{
    int64_t record_count = 0;
    PyObject *types = NULL, *records = NULL;
    const fdl_column *columns = NULL;
    if (!PyArg_ParseTuple(arguments, "lOO!", &record_count, &types, &PyList_Type, &records) ||
        PyList_Append(self->keeper, records) != 0 ||
        !(columns = borrow_columns(types, self->keeper)))
        return NULL;
    const Py_ssize_t count = Py_MIN(PyList_GET_SIZE(types), PyList_GET_SIZE(records));
    fdl_array *arrays = alloc_in_keeper(self->keeper, count, sizeof *arrays);
    if (!arrays)
        return NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        arrays[i] =
            (fdl_array){columns[i], borrow_records(PyList_GET_ITEM(records, i), self->keeper)};
        if (PyErr_Occurred())
            return NULL;
    }
    fdl_pipeline_add_arrays(self->pipeline, record_count, arrays, (int)count);
    Py_RETURN_NONE;
}

static PyObject *add_callback(builder *self, PyObject *arguments)
{
    const char *kind = NULL;
    PyObject *function = NULL, *types = NULL;
    int64_t record_count = 0;
    fdl_callback callback = {sizeof callback, call_for_sample, .free_local = forget_thread};
    if (!PyArg_ParseTuple(arguments, "syOOIll", &kind, &callback.name, &function, &types,
                          &callback.flags, &record_count, &callback.min_rows) ||
        PyList_Append(self->keeper, function) != 0 ||
        !(callback.columns = borrow_columns(types, self->keeper)))
        return NULL;
    if (callback.min_rows > 0) { /* the function is batched */
        callback.run = NULL;
        callback.run_chunk = call_for_chunk;
    }
    callback.context = function;
    callback.column_count = (int)PyList_GET_SIZE(types);
    if (strcmp(kind, "map") == 0)
        fdl_pipeline_add_map(self->pipeline, &callback);
    else if (strcmp(kind, "flat_map") == 0)
        fdl_pipeline_add_flat_map(self->pipeline, &callback);
    else if (strcmp(kind, "filter") == 0)
        fdl_pipeline_add_filter(self->pipeline, &callback);
    else
        fdl_pipeline_add_source(self->pipeline, record_count, &callback);
    Py_RETURN_NONE;
}

static PyObject *add_arrow(builder *self, PyObject *arguments)
{
    PyObject *function = NULL;
    int resident = false;
    if (!PyArg_ParseTuple(arguments, "Op", &function, &resident) ||
        PyList_Append(self->keeper, function) != 0)
        return NULL;
    const fdl_arrow_source source = {sizeof source, call_for_arrow, function, resident,
                                     .open_fields = call_for_arrow_fields};
    fdl_pipeline_add_arrow(self->pipeline, &source);
    Py_RETURN_NONE;
}

static PyObject *describe(builder *self, PyObject *unused)
{
    char *json = NULL;
    fdl_error error;
    const fdl_status status = fdl_pipeline_describe(self->pipeline, &json, &error);
    PyObject *text = status == FDL_OK ? name_object(json) : raise_status(status, &error);
    free(json);
    return text;
}

PyTypeObject builder_type = {
    TYPE("Builder", builder),
    .tp_flags = Py_TPFLAGS_HAVE_GC,
    .tp_new = builder_new,
    .tp_traverse = (traverseproc)builder_traverse,
    .tp_dealloc = (destructor)builder_free,
    .tp_methods =
        (PyMethodDef[]){
            METHOD("load", load, METH_O),
            METHOD("parse", parse, METH_O),
            METHOD("add", add, METH_O),
            METHOD("set", set, METH_VARARGS),
            METHOD("set_list", set_list, METH_VARARGS),
            METHOD("add_arrays", add_arrays, METH_VARARGS),
            METHOD("add_callback", add_callback, METH_VARARGS),
            METHOD("add_arrow", add_arrow, METH_VARARGS),
            METHOD("defaults", defaults, METH_O),
            METHOD("describe", describe, METH_NOARGS),
            {0},
        },
};
