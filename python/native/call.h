/* What a Python function is given when the library calls it: a Sample, or a Chunk. */
#ifndef FEEDLINE_PYTHON_CALL_H
#define FEEDLINE_PYTHON_CALL_H

#include "native.h"

typedef struct call {
    PyObject ob_base;
    /* NULL once the function has returned, since a traceback may still hold this object. */
    union {
        void *given;
        fdl_sample *sample;
        fdl_columns *chunk;
    };
    fdl_status status;
    fdl_error *error;
} call;

/* False, with an exception, once the function has returned. */
bool call_is_live(const call *self);

/* The method fail(message, bad_data). */
PyObject *call_fail(call *self, PyObject *arguments);

/* Takes the GIL, and calls `function` with an object of this type that wraps `given`. `local` is
 * the operator's place on this thread; see fdl_sample_local(). */
fdl_status call_python(void *function, PyTypeObject *type, void *given, void **local,
                       fdl_error *error);

#endif
