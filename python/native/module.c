#include "native.h"

#include <pthread.h>

atomic_bool exiting;
atomic_int unfinished;

static PyObject *any_error, *usage_error, *data_error;

PyObject *raise_status(fdl_status status, const fdl_error *error)
{
    PyObject *message = name_object(error->message);
    if (message)
        PyErr_SetObject(status == FDL_ERROR_USAGE  ? usage_error
                        : status == FDL_ERROR_DATA ? data_error
                                                   : any_error,
                        message);
    Py_XDECREF(message);
    return NULL;
}

PyObject *none_or_raise(fdl_status status, const fdl_error *error)
{
    return status == FDL_OK ? Py_NewRef(Py_None) : raise_status(status, error);
}

static PyObject *stop_calling(PyObject *module, PyObject *arguments)
{
    double seconds = 0;
    if (!PyArg_ParseTuple(arguments, "d", &seconds))
        return NULL;
    exiting = true;
    for (int left = (int)(seconds * 1000); left > 0 && unfinished > 0; left--)
        WITHOUT_GIL(nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL));
    Py_RETURN_NONE;
}

static void reset_in_child(void)
{
    unfinished = 0;
}

static PyObject *parse_size(PyObject *module, PyObject *arguments)
{
    const char *text = NULL;
    size_t size = 0;
    fdl_error error;
    if (!PyArg_ParseTuple(arguments, "s", &text))
        return NULL;
    const fdl_status status = fdl_parse_size(text, &size, &error);
    return status == FDL_OK ? PyLong_FromSize_t(size) : raise_status(status, &error);
}

static PyObject *hide_secrets(PyObject *module, PyObject *arguments)
{
    const char *text = NULL;
    fdl_error shown;
    if (!PyArg_ParseTuple(arguments, "y", &text))
        return NULL;
    fdl_fail(&shown, FDL_OK, "%s", text);
    fdl_hide_secrets(&shown);
    return PyBytes_FromString(shown.message);
}

/* The number of the launcher's processes on this host, or 0 if the launcher does not say. Errors in
 * the launcher's variables are reported later, when a pipeline opens. */
static PyObject *launched_on_host(PyObject *module, PyObject *unused)
{
    fdl_ranks ranks = {sizeof ranks};
    fdl_launcher_ranks(&ranks, NULL);
    return PyLong_FromLong(ranks.local_world);
}

static bool add_error(PyObject *module, const char *name, const char *help, PyObject *bases,
                      PyObject **type)
{
    *type = PyErr_NewExceptionWithDoc(name, help, bases, NULL);
    return *type && PyModule_AddType(module, (PyTypeObject *)*type) == 0;
}

static bool add_errors(PyObject *module)
{
    if (!add_error(module, "feedline.Error",
                   "Any failure; as itself, a lack of memory, threads or descriptors.", NULL,
                   &any_error))
        return false;
    PyObject *bases = PyTuple_Pack(2, any_error, PyExc_ValueError);
    const bool added = bases &&
                       add_error(module, "feedline.UsageError",
                                 "A wrong pipeline, option or argument.", bases, &usage_error) &&
                       add_error(module, "feedline.DataError",
                                 "Damaged, missing or unreadable data.", any_error, &data_error);
    Py_XDECREF(bases);
    return added;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        METHOD("hide_secrets", hide_secrets, METH_VARARGS),
        METHOD("launched_on_host", launched_on_host, METH_NOARGS),
        METHOD("pack", pack, METH_VARARGS),
        METHOD("parse_size", parse_size, METH_VARARGS),
        METHOD("stop_calling", stop_calling, METH_VARARGS),
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "feedline._native", .m_size = -1,
                                     .m_methods = functions};
    PyTypeObject *const types[] = {&builder_type, &sample_type, &iterator_type, &batch_type,
                                   &array_type,   &table_type,  &writer_type,   &drop_watch_type,
                                   &chunk_type,   NULL};
    pthread_atfork(NULL, NULL, reset_in_child);
    fdl_print_warnings();
    PyObject *module = PyModule_Create(&definition);
    bool ok = module && add_errors(module) &&
              PyModule_AddStringConstant(module, "VERSION", fdl_version()) == 0 &&
              PyModule_AddIntConstant(module, "RANDOM", FDL_RANDOM) == 0 &&
              PyModule_AddIntConstant(module, "SERIAL", FDL_SERIAL) == 0 &&
              PyModule_AddIntConstant(module, "VARIES", FDL_VARIES) == 0 &&
              PyModule_AddIntConstant(module, "ENDLESS", FDL_ENDLESS) == 0 &&
              PyModule_AddIntConstant(module, "INLINE", FDL_INLINE) == 0;
    for (PyTypeObject *const *type = types; ok && *type; type++)
        ok = PyModule_AddType(module, *type) == 0;
    if (!ok)
        Py_CLEAR(module);
    return module;
}
