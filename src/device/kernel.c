#include "device/kernel.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/suggest.h"
#include "core/text.h"
#include "device/prepared.h"
#include "device/registry.h"

static const char *const element_types[] = {
    [FDL_UINT8] = "uchar",    [FDL_INT8] = "char",       [FDL_UINT16] = "ushort",
    [FDL_INT16] = "short",    [FDL_INT32] = "int",       [FDL_INT64] = "long",
    [FDL_FLOAT16] = "half",   [FDL_BFLOAT16] = "ushort", [FDL_FLOAT32] = "float",
    [FDL_FLOAT64] = "double", [FDL_UINT32] = "uint",     [FDL_UINT64] = "ulong",
    [FDL_BOOL] = "uchar",
};

static bool is_buffer(const fdl_kernel_param *param)
{
    return param->role != FDL_KERNEL_SCALAR && param->role != FDL_KERNEL_CONSTANT;
}

static const fdl_binding *find_binding(const fdl_launch *launch, const char *name)
{
    const fdl_binding *binding = launch->bindings;
    while (binding->name && strcmp(binding->name, name) != 0)
        binding++;
    return binding->name ? binding : NULL;
}

/* All variants of a kernel have the same parameters, apart from their dtypes. */
static fdl_status check_names(const fdl_kernel *kernel, const fdl_launch *launch, fdl_error *error)
{
    for (const fdl_binding *binding = launch->bindings; binding->name; binding++) {
        const fdl_kernel_param *param = kernel->params;
        while (param->name && strcmp(param->name, binding->name) != 0)
            param++;
        if (!param->name) {
            fdl_suggestion suggestion = {binding->name};
            for (param = kernel->params; param->name; param++)
                fdl_suggestion_offer(&suggestion, param->name);
            fdl_error_set(error, "it has no argument '%s'", binding->name);
            fdl_suggestion_append(&suggestion, error);
            return FDL_ERROR_USAGE;
        }
        if (find_binding(launch, binding->name) != binding)
            return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is given twice", binding->name);
        if (is_buffer(param) != (binding->buffer != NULL))
            return fdl_fail(error, FDL_ERROR_USAGE, "'%s' takes a %s", binding->name,
                            is_buffer(param) ? "buffer" : "number");
        if (!is_buffer(param) && param->dtype == FDL_INT32 &&
            binding->value != (int32_t)binding->value)
            return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is int32, and cannot be %" PRId64,
                            binding->name, binding->value);
    }
    for (const fdl_kernel_param *param = kernel->params; param->name; param++) {
        if (!find_binding(launch, param->name))
            return fdl_fail(error, FDL_ERROR_USAGE, "it needs '%s'", param->name);
    }
    return FDL_OK;
}

/* The first parameter whose buffer has another dtype. If there is none, the zeroed parameter
 * that ends the list. */
static const fdl_kernel_param *find_mismatch(const fdl_kernel *kernel, const fdl_launch *launch)
{
    const fdl_kernel_param *param = kernel->params;
    while (param->name &&
           !(is_buffer(param) && find_binding(launch, param->name)->dtype != param->dtype))
        param++;
    return param;
}

static bool is_variant(const fdl_kernel *kernel, const fdl_launch *launch)
{
    return strcmp(kernel->name, launch->kernel) == 0;
}

/* Takes the variant whose parameters match for longest, so that an error names the argument that
 * does not match. */
static fdl_status choose(const fdl_kernel *variants, const fdl_launch *launch,
                         const fdl_kernel **chosen, fdl_error *error)
{
    ptrdiff_t furthest = -1;
    for (const fdl_kernel *kernel = variants; kernel->name; kernel++) {
        if (!is_variant(kernel, launch))
            continue;
        if (furthest < 0)
            FDL_TRY(check_names(kernel, launch, error));
        const ptrdiff_t reach = find_mismatch(kernel, launch) - kernel->params;
        *chosen = reach > furthest ? kernel : *chosen;
        furthest = FDL_MAX(furthest, reach);
    }
    if (!*chosen) {
        fdl_error_set(error, "there is no such kernel");
        return FDL_ERROR_USAGE;
    }
    const fdl_kernel_param *param = &(*chosen)->params[furthest];
    if (param->name)
        return fdl_fail(error, FDL_ERROR_USAGE, "'%s' is %s, which no variant takes; one takes %s",
                        param->name, fdl_dtype_name(find_binding(launch, param->name)->dtype),
                        fdl_dtype_name(param->dtype));
    return FDL_OK;
}

static bool varies(const fdl_kernel *variants, const fdl_kernel *kernel,
                   const fdl_kernel_param *param)
{
    for (const fdl_kernel *other = variants; other->name; other++) {
        if (strcmp(other->name, kernel->name) == 0 &&
            other->params[param - kernel->params].dtype != param->dtype)
            return true;
    }
    return false;
}

static void define_macros(const fdl_kernel *variants, const fdl_kernel *kernel,
                          const fdl_launch *launch, fdl_text *options)
{
    fdl_text_set(options, "-cl-std=CL1.2 %s", launch->attributes ? launch->attributes : "");
    for (const fdl_kernel_param *param = kernel->params; param->name; param++) {
        const fdl_binding *binding = find_binding(launch, param->name);
        if (param->role == FDL_KERNEL_CONSTANT)
            fdl_text_append(options, " -D%s=%" PRId64, param->name, binding->value);
        if (is_buffer(param) && varies(variants, kernel, param))
            fdl_text_append(options, " -D%s_TYPE=%s -D%s_IS_%s", param->name,
                            element_types[param->dtype], param->name, fdl_dtype_name(param->dtype));
        for (int i = 1; is_buffer(param) && i < binding->ndim; i++) {
            if (binding->shape[i] != FDL_VARIES)
                fdl_text_append(options, " -D%s_%d=%" PRId64, param->name, i, binding->shape[i]);
        }
    }
}

static cl_int enqueue(cl_kernel compiled, const fdl_kernel *kernel, const fdl_launch *launch)
{
    cl_int code = CL_SUCCESS;
    cl_uint index = 0, dimensions = 0;
    for (const fdl_kernel_param *param = kernel->params; param->name && code == CL_SUCCESS;
         param++) {
        const fdl_binding *binding = find_binding(launch, param->name);
        if (is_buffer(param))
            code = clSetKernelArg(compiled, index++, sizeof(cl_mem), &binding->buffer);
        else if (param->role == FDL_KERNEL_SCALAR) /* the low bytes come first */
            code = clSetKernelArg(compiled, index++, fdl_dtype_size(param->dtype), &binding->value);
    }
    size_t items[3] = {0};
    for (; dimensions < 3 && launch->group[dimensions] > 0; dimensions++)
        items[dimensions] =
            FDL_ROUND_UP(FDL_MAX(launch->items[dimensions], 1), launch->group[dimensions]);
    if (code != CL_SUCCESS)
        return code;
    return clEnqueueNDRangeKernel(launch->queue, compiled, dimensions, NULL, items, launch->group,
                                  launch->after != NULL, launch->after ? &launch->after : NULL,
                                  launch->event);
}

static fdl_status launch_variant(const fdl_kernel *variants, fdl_context *context,
                                 const fdl_launch *launch, fdl_error *error)
{
    const fdl_kernel *kernel = NULL;
    FDL_TRY(choose(variants, launch, &kernel, error));
    fdl_text options;
    define_macros(variants, kernel, launch, &options);
    cl_kernel compiled = NULL;
    FDL_TRY(fdl_prepared_acquire(context->prepared, kernel, options.chars, &compiled, error));
    const cl_int code = enqueue(compiled, kernel, launch);
    fdl_prepared_release(context->prepared);
    if (launch->code)
        *launch->code = code;
    return fdl_cl_check(code, "launch it", error);
}

fdl_status fdl_kernel_launch_from(const fdl_kernel *variants, fdl_context *context,
                                  const fdl_launch *launch, fdl_error *error)
{
    const fdl_status status = launch_variant(variants, context, launch, error);
    return status == FDL_OK ? FDL_OK
                            : fdl_fail_within(error, status, "kernel %s: ", launch->kernel);
}

fdl_status fdl_kernel_launch(fdl_context *context, const fdl_launch *launch, fdl_error *error)
{
    return fdl_kernel_launch_from(fdl_kernel_family(launch->kernel), context, launch, error);
}
