#include "surroundings.h"

#include <stdlib.h>

fdl_pipeline *pipeline;
fdl_iterator *iterator;
fdl_batch *batch;
fdl_table *table;
cl_command_queue queue;
cl_mem ids, buffer;
int64_t n = 2, count = 2, lengths[] = {1, 2}, labels[] = {0, 1};
int32_t *tokens[] = {(int32_t[]){1}, (int32_t[]){2, 3}};
int argc = 3, operator_id = 1;
char **argv = (char *[]){"loop", "photos.yaml", "photos", NULL};
FILE *file;

bool my_export(void *context, struct ArrowArrayStream *stream)
{
    return false;
}

fdl_status write_slice(void *user, fdl_table_slice slice, fdl_error *error)
{
    return fwrite(slice.data, 1, slice.size, user) == slice.size
               ? FDL_OK
               : fdl_fail(error, FDL_ERROR_SYSTEM, "cannot write a slice");
}

/* If this fails, so do the calls that get what it makes. */
static void open_queue(void)
{
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    ids = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof labels, labels, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, (size_t)n * 64 * sizeof(float), NULL, NULL);
}

static fdl_status run(fdl_error *error)
{
    if (getenv("USES_QUEUE"))
        open_queue();
    file = tmpfile();
    pipeline = fdl_pipeline_new();
    fdl_pipeline_parse(pipeline, "[image_folder: {path: photos}, decode_image]");
    FDL_TRY(fdl_iterator_open(pipeline, NULL, &iterator, error));
    FDL_TRY(fdl_iterator_next(iterator, &batch, error));
    FDL_TRY(
        fdl_table_open(&(fdl_table_options){.dtype = FDL_INT64, .device = "host"}, &table, error));
    return use(error);
}

/* A piece that ignores a call's status still leaves its message. */
int main(void)
{
    fdl_error error = {""};
    const fdl_status status = run(&error);
    fdl_iterator_close(iterator);
    fputs(error.message, stderr);
    return status == FDL_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
