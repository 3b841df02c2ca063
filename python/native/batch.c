/* Batches, and their columns as buffers and DLPack tensors. Each buffer and tensor holds a
 * reference to its own column's storage, so a program that keeps the labels keeps no images. */
#include "native.h"

#include <dlpack/dlpack.h>

enum {
    DLPACK_BOOL = 6, /* headers before DLPack 0.8 lack kDLBool */
};

static const struct {
    uint8_t code;
    const char *format;
} types[] = {
    [FDL_BOOL] = {DLPACK_BOOL, "?"},   [FDL_UINT8] = {kDLUInt, "B"},
    [FDL_UINT16] = {kDLUInt, "H"},     [FDL_UINT32] = {kDLUInt, "I"},
    [FDL_UINT64] = {kDLUInt, "L"},     [FDL_INT8] = {kDLInt, "b"},
    [FDL_INT16] = {kDLInt, "h"},       [FDL_INT32] = {kDLInt, "i"},
    [FDL_INT64] = {kDLInt, "l"},       [FDL_FLOAT16] = {kDLFloat, "e"},
    [FDL_FLOAT32] = {kDLFloat, "f"},   [FDL_FLOAT64] = {kDLFloat, "d"},
    [FDL_BFLOAT16] = {kDLBfloat, "H"}, /* a buffer exposes the raw bits */
};

typedef struct array {
    PyObject_HEAD fdl_storage *storage;
    fdl_tensor tensor;
    DLDevice device;
    int64_t strides[FDL_MAX_DIMS]; /* in bytes */
} array;

/* What a capsule points to. */
typedef struct exported {
    DLManagedTensor managed;
    fdl_tensor tensor; /* for its shape */
} exported;

static PyObject *array_object(const fdl_batch *owner, const char *name, const fdl_tensor *tensor)
{
    array *self = PyObject_New(array, &array_type);
    if (!self)
        return NULL;
    self->storage = fdl_storage_retain(fdl_batch_storage(owner, name));
    self->tensor = *tensor;
    self->device = tensor->device == FDL_CUDA ? (DLDevice){kDLCUDA, fdl_batch_cuda_device(owner)}
                                              : (DLDevice){kDLCPU};
    int64_t stride = (int64_t)fdl_dtype_size(tensor->dtype);
    for (int i = tensor->ndim; i-- > 0; stride *= tensor->shape[i])
        self->strides[i] = stride;
    return (PyObject *)self;
}

static void array_free(array *self)
{
    fdl_storage_release(self->storage);
    PyObject_Free(self);
}

static int get_buffer(array *self, Py_buffer *view, int flags)
{
    const fdl_tensor *tensor = &self->tensor;
    if (tensor->device != FDL_HOST) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "the column is on a GPU");
        return -1;
    }
    const Py_ssize_t size = (Py_ssize_t)fdl_dtype_size(tensor->dtype);
    if (PyBuffer_FillInfo(view, (PyObject *)self, tensor->data, fdl_tensor_count(tensor) * size,
                          false, flags) != 0)
        return -1;
    if ((flags & PyBUF_RECORDS_RO) != PyBUF_RECORDS_RO)
        return 0;
    view->format = (char *)types[tensor->dtype].format;
    view->itemsize = size;
    view->ndim = tensor->ndim;
    view->shape = (Py_ssize_t *)tensor->shape;
    view->strides = self->strides;
    return 0;
}

/* A framework may call this on any thread, and without the GIL. */
static void delete_managed(DLManagedTensor *managed)
{
    fdl_storage_release(managed->manager_ctx);
    free(managed);
}

/* A consumer that takes over the tensor renames the capsule, and then owns the tensor. */
static void delete_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_managed(PyCapsule_GetPointer(capsule, "dltensor"));
}

static PyObject *dlpack_device(array *self, PyObject *unused)
{
    return Py_BuildValue("ii", self->device.device_type, self->device.device_id);
}

/* Refuses a request for a copy, or for another device. The other arguments change nothing. A column
 * is complete when it is delivered, and the library waits for every stream of the frameworks'
 * context before it reuses the memory. A consumer that gives `max_version` must also accept the
 * older, unversioned struct. */
static bool check_request(array *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = NULL, *version = NULL, *device = Py_None;
    int copy = false, type = self->device.device_type, id = self->device.device_id;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOp:__dlpack__", names, &stream,
                                     &version, &device, &copy) ||
        (device != Py_None && !PyArg_Parse(device, "(ii)", &type, &id)))
        return false;
    if (!copy && type == (int)self->device.device_type && id == self->device.device_id)
        return true;
    PyErr_SetString(PyExc_BufferError, "a column is handed over only where it is, with no copy");
    return false;
}

static PyObject *dlpack(array *self, PyObject *arguments, PyObject *keywords)
{
    if (!check_request(self, arguments, keywords))
        return NULL;
    const fdl_tensor *tensor = &self->tensor;
    exported *made = malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    const DLDataType type = {types[tensor->dtype].code, 8 * fdl_dtype_size(tensor->dtype), 1};
    made->tensor = *tensor;
    made->managed =
        (DLManagedTensor){{tensor->data, self->device, tensor->ndim, type, made->tensor.shape},
                          fdl_storage_retain(self->storage),
                          delete_managed};
    PyObject *capsule = PyCapsule_New(&made->managed, "dltensor", delete_capsule);
    if (!capsule)
        delete_managed(&made->managed);
    return capsule;
}

PyTypeObject array_type = {
    TYPE("Array", array),
    .tp_dealloc = (destructor)array_free,
    .tp_as_buffer = &(PyBufferProcs){(getbufferproc)get_buffer},
    .tp_methods =
        (PyMethodDef[]){
            METHOD("__dlpack__", dlpack, METH_VARARGS | METH_KEYWORDS),
            METHOD("__dlpack_device__", dlpack_device, METH_NOARGS),
            {0},
        },
};

PyObject *batch_object(fdl_batch *taken)
{
    batch *self = PyObject_New(batch, &batch_type);
    if (self)
        self->batch = taken;
    else
        fdl_batch_release(taken);
    return (PyObject *)self;
}

static void batch_free(batch *self)
{
    fdl_batch_release(self->batch);
    PyObject_Free(self);
}

static PyObject *column(batch *self, PyObject *arguments)
{
    const char *name = NULL;
    PyObject *recent = NULL;
    if (!PyArg_ParseTuple(arguments, "s|O!", &name, &PyList_Type, &recent))
        return NULL;
    const fdl_tensor *tensor = fdl_batch_column(self->batch, name);
    if (!tensor)
        return PyErr_Format(PyExc_KeyError, "%s", name);
    const bool strings = tensor->dtype == FDL_TEXT || tensor->dtype == FDL_BYTES;
    return strings ? column_strings_object(tensor, recent)
                   : array_object(self->batch, name, tensor);
}

static PyObject *step(batch *self, PyObject *unused)
{
    return PyLong_FromLongLong(fdl_batch_step(self->batch));
}

static PyObject *combined_size(batch *self, PyObject *unused)
{
    return PyLong_FromLongLong(fdl_batch_combined_size(self->batch));
}

PyTypeObject batch_type = {
    TYPE("Batch", batch),
    .tp_dealloc = (destructor)batch_free,
    .tp_methods =
        (PyMethodDef[]){
            METHOD("column", column, METH_VARARGS),
            METHOD("step", step, METH_NOARGS),
            METHOD("combined_size", combined_size, METH_NOARGS),
            {0},
        },
};
