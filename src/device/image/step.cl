/* Runs a step that has its own kernel, with one work-item for each pixel of the result.
 * image/kernels/border.h and step_job.h come before this file, and the operator's file after it.
 *
 * `channels` and `planar` (CHW) are constants. The result has the input's type and layout. */
#pragma OPENCL FP_CONTRACT OFF

/* One channel of one pixel. After normalize, it holds the bits of a float. */
#if element_size == 1
typedef uchar element;
#elif element_size == 2
typedef ushort element;
#else
typedef uint element;
#endif

typedef struct step_input {
    global const fdl_step_job *job;
    global const element *source;
    global const void *arguments, *constants; /* the step's */
} step_input;

/* The operator's file defines this. It fills in all channels of pixel (x, y) of the whole result.
 */
void make_pixel(const step_input *input, int x, int y, element *pixel);

long index_of(int x, int y, int c, int columns, int rows)
{
    const long pixel = (long)y * columns + x;
    return planar ? (long)c * columns * rows + pixel : pixel * channels + c;
}

/* Reads pixel (x, y) of the whole input. It must lie in the step's `source`. */
element read_element(const step_input *input, int x, int y, int c)
{
    global const fdl_step_job *job = input->job;
    return input
        ->source[index_of(job->source_x + x, job->source_y + y, c, job->columns, job->rows)];
}

/* The same as in core/random.h. */
ulong fdl_hash(ulong key, ulong counter)
{
    ulong bits = key + (counter + 1) * 0x9e3779b97f4a7c15UL;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
    return bits ^ bits >> 31;
}

kernel void run_step(global const int *plan, global const element *source, global element *target,
                     int first_job)
{
    global const fdl_step_job *job =
        (global const fdl_step_job *)(plan + first_job) + get_global_id(2);
    const int u = get_global_id(0), v = get_global_id(1);
    if (u >= job->width || v >= job->height)
        return;
    global const char *upload = (global const char *)plan;
    const step_input input = {job, source + job->source, upload + job->arguments,
                              upload + job->constants};
    element pixel[channels];
    make_pixel(&input, job->left + u, job->top + v, pixel);
    for (int c = 0; c < channels; c++)
        target[job->target + index_of(u, v, c, job->width, job->height)] = pixel[c];
}
