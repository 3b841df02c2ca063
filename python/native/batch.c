/* Batches, and their columns as buffers and DLPack tensors. Each buffer and tensor holds a
 * reference to its batch. */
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
    PyObject_HEAD fdl_batch *batch;
    const fdl_tensor *tensor;
    int64_t strides[FDL_MAX_DIMS]; /* in bytes */
} array;

static PyObject *array_object(fdl_batch *owner, const fdl_tensor *tensor)
{
    array *self = PyObject_New(array, &array_type);
    if (!self)
        return NULL;
    self->batch = fdl_batch_retain(owner);
    self->tensor = tensor;
    int64_t stride = (int64_t)fdl_dtype_size(tensor->dtype);
    for (int i = tensor->ndim; i-- > 0; stride *= tensor->shape[i])
        self->strides[i] = stride;
    return (PyObject *)self;
}

static void array_free(array *self)
{
    fdl_batch_release(self->batch);
    PyObject_Free(self);
}

static int get_buffer(array *self, Py_buffer *view, int flags)
{
    const fdl_tensor *tensor = self->tensor;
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
    fdl_batch_release(managed->manager_ctx);
    free(managed);
}

/* A consumer that takes over the tensor renames the capsule, and then owns the tensor. */
static void delete_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, "dltensor"))
        delete_managed(PyCapsule_GetPointer(capsule, "dltensor"));
}

/* The arguments are ignored. Streams do not apply on the host, and a consumer that asks for a
 * DLPack version also accepts the older, unversioned struct. */
static PyObject *dlpack(array *self, PyObject *arguments, PyObject *keywords)
{
    const fdl_tensor *tensor = self->tensor;
    DLManagedTensor *managed = malloc(sizeof *managed);
    if (!managed)
        return PyErr_NoMemory();
    const DLDataType type = {types[tensor->dtype].code, 8 * fdl_dtype_size(tensor->dtype), 1};
    *managed =
        (DLManagedTensor){{tensor->data, {kDLCPU}, tensor->ndim, type, (int64_t *)tensor->shape},
                          fdl_batch_retain(self->batch),
                          delete_managed};
    PyObject *capsule = PyCapsule_New(managed, "dltensor", delete_capsule);
    if (!capsule)
        delete_managed(managed);
    return capsule;
}

static PyObject *dlpack_device(array *self, PyObject *unused)
{
    return Py_BuildValue("ii", kDLCPU, 0);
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

static PyObject *column(batch *self, PyObject *key)
{
    const char *name = PyUnicode_AsUTF8(key);
    if (!name)
        return NULL;
    const fdl_tensor *tensor = fdl_batch_column(self->batch, name);
    if (!tensor)
        return PyErr_Format(PyExc_KeyError, "%s", name);
    const bool strings = tensor->dtype == FDL_TEXT || tensor->dtype == FDL_BYTES;
    return strings ? strings_object(tensor) : array_object(self->batch, tensor);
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
            METHOD("column", column, METH_O),
            METHOD("step", step, METH_NOARGS),
            METHOD("combined_size", combined_size, METH_NOARGS),
            {0},
        },
};
