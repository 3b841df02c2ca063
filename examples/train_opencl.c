/* Trains a linear classifier on images that never leave the device.
 *
 *     build/examples/train_opencl [PIPELINE [name=value ...]]
 *
 * The pipeline has `cache` or `to_device`, and gives batches of a float32 `image` and an int64
 * `label`. By default it is examples/pipelines/mnist.yaml. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <feedline/feedline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CLASSES = 10,
    EPOCHS = 3,
    MAX_BATCH = 4096,
};

static const char *source =
    "#define CLASSES 10\n"
    /* One work-item for each sample: the error of its softmax, and whether it was right. */
    "kernel void forward(global const float *images, global const long *labels,\n"
    "                    global float *weights, global float *errors, global int *right,\n"
    "                    int features, int samples) {\n"
    "    const int n = get_global_id(0);\n"
    "    float odds[CLASSES] = {0}, total = 0;\n"
    "    int best = 0;\n"
    "    if (n >= samples) return;\n"
    "    for (int i = 0; i < features; i++)\n"
    "        for (int k = 0; k < CLASSES; k++)\n"
    "            odds[k] += images[n * features + i] * weights[i * CLASSES + k];\n"
    "    for (int k = 0; k < CLASSES; k++) best = odds[k] > odds[best] ? k : best;\n"
    "    const float highest = odds[best];\n"
    "    for (int k = 0; k < CLASSES; k++) total += odds[k] = exp(odds[k] - highest);\n"
    "    for (int k = 0; k < CLASSES; k++)\n"
    "        errors[n * CLASSES + k] = odds[k] / total - (k == labels[n]);\n"
    "    if (best == labels[n]) atomic_inc(right);\n"
    "}\n"
    /* One for each weight. */
    "kernel void descend(global const float *images, global const long *labels,\n"
    "                    global float *weights, global float *errors, global int *right,\n"
    "                    int features, int samples) {\n"
    "    const int i = get_global_id(0) / CLASSES, k = get_global_id(0) % CLASSES;\n"
    "    float slope = 0;\n"
    "    if (i >= features) return;\n"
    "    for (int n = 0; n < samples; n++)\n"
    "        slope += images[n * features + i] * errors[n * CLASSES + k];\n"
    "    weights[i * CLASSES + k] -= 0.01f * slope / max(samples, 1);\n"
    "}\n";

static cl_context context;
static cl_command_queue queue;
static cl_kernel forward, descend;
static cl_mem labels, weights, errors, right;

static void require(bool holds, const char *message)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", message);
    exit(1);
}

static cl_mem zeroed_buffer(size_t size)
{
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    require(clEnqueueFillBuffer(queue, buffer, &(int){0}, sizeof(int), 0, size, 0, NULL, NULL) ==
                CL_SUCCESS,
            "cannot make a buffer");
    return buffer;
}

/* It takes a GPU if any platform has one. */
static void open_device(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    for (cl_uint i = 0; i < count && !device; i++)
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    require(device, "there is no OpenCL device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    require(clBuildProgram(program, 1, &device, NULL, NULL, NULL) == CL_SUCCESS, "cannot compile");
    forward = clCreateKernel(program, "forward", NULL);
    descend = clCreateKernel(program, "descend", NULL);
    clReleaseProgram(program);
}

static void launch(cl_kernel kernel, const fdl_batch *batch, int features, size_t items)
{
    const cl_mem buffers[] = {fdl_batch_column(batch, "image")->data, labels, weights, errors,
                              right};
    const int numbers[] = {features, (int)fdl_batch_size(batch)};
    for (cl_uint i = 0; i < 5; i++)
        clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    for (cl_uint i = 0; i < 2; i++)
        clSetKernelArg(kernel, 5 + i, sizeof(int), &numbers[i]);
    const size_t group = 32, all = (items / group + 1) * group;
    cl_event ready = fdl_batch_event(batch, "image");
    require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 1, &ready, NULL) ==
                CL_SUCCESS,
            "cannot launch a kernel");
}

/* The batch may be released at once: its buffer is not reused before the queue has got this far. */
static void learn(const fdl_batch *batch)
{
    const fdl_tensor *images = fdl_batch_column(batch, "image"),
                     *classes = fdl_batch_column(batch, "label");
    require(images && images->device == FDL_OPENCL && images->dtype == FDL_FLOAT32 && classes &&
                classes->dtype == FDL_INT64 && fdl_batch_size(batch) <= MAX_BATCH,
            "it needs float32 images on the device, and int64 labels");
    const size_t samples = (size_t)fdl_batch_size(batch),
                 features = (size_t)(images->shape[1] * images->shape[2] * images->shape[3]);
    weights = weights ? weights : zeroed_buffer(features * CLASSES * sizeof(float));
    clEnqueueWriteBuffer(queue, labels, CL_TRUE, 0, samples * sizeof(int64_t), classes->data, 0,
                         NULL, NULL);
    launch(forward, batch, (int)features, samples);
    launch(descend, batch, (int)features, features * CLASSES);
}

int main(int argc, char **argv)
{
    open_device();
    labels = zeroed_buffer(MAX_BATCH * sizeof(int64_t));
    errors = zeroed_buffer(sizeof(float) * MAX_BATCH * CLASSES);
    right = zeroed_buffer(sizeof(int));

    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_load(pipeline, argc > 1 ? argv[1] : "examples/pipelines/mnist.yaml");
    for (int i = 2; i < argc; i++) {
        const char *name = strsep(&argv[i], "=");
        fdl_pipeline_define(pipeline, name, argv[i] ? argv[i] : "");
    }
    fdl_iterator *iterator;
    fdl_error error;
    const fdl_options options = {
        .size = sizeof options, .epochs = EPOCHS, .queue = queue, .device_batches = true};
    require(fdl_iterator_open(pipeline, &options, &iterator, &error) == FDL_OK, error.message);
    require(fdl_iterator_length(iterator) > 0, "it needs epochs of a known length");
    for (int epoch = 0, before = 0, so_far = 0; epoch < EPOCHS; epoch++, before = so_far) {
        int64_t samples = 0;
        for (int64_t step = 0; step < fdl_iterator_length(iterator); step++) {
            fdl_batch *batch;
            require(fdl_iterator_next(iterator, &batch, &error) == FDL_OK, error.message);
            learn(batch);
            samples += fdl_batch_size(batch);
            fdl_batch_release(batch);
        }
        clEnqueueReadBuffer(queue, right, CL_TRUE, 0, sizeof so_far, &so_far, 0, NULL, NULL);
        printf("epoch %d: %.2f%% right\n", epoch, 100.0 * (so_far - before) / (double)samples);
    }
    fdl_iterator_close(iterator);
    fdl_pipeline_free(pipeline);
}
