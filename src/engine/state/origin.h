/* An origin says where a sample can be read again: at a sampler's slot. An expander's output has
 * its input's slot, and a path that says which output it is. */
#ifndef FDL_ENGINE_STATE_ORIGIN_H
#define FDL_ENGINE_STATE_ORIGIN_H

#include <stdbool.h>
#include <stdint.h>

/* The path of an output whose steps do not fit into 60 bits. Such an output cannot be held. */
#define FDL_PATH_TOO_LONG INT64_C(-1)

typedef struct fdl_origin {
    int64_t pass, slot;
    int sampler;
    int replacements; /* bad records that held this slot before */
    /* One step for each expander that the sample came from, starting at the lowest bits. A step is
     * 2 * number + skipped, in octal digits from the lowest. Each digit takes four bits, and the
     * highest of those is set in a step's last digit. */
    int64_t path;
} fdl_origin;

/* Which of a sample's outputs this is. */
typedef struct fdl_output_step {
    int64_t number;
    bool skipped; /* the sample was skipped, and this is one of the empty slots that it left */
} fdl_output_step;

/* Origins in the order of fdl_origin_compare(). */
typedef struct fdl_origin_list {
    const fdl_origin *origins;
    int64_t count;
} fdl_origin_list;

/* Orders origins by sampler, pass and slot, as for qsort(). All that comes from one sample or
 * output directly follows it. */
int fdl_origin_compare(const void *left, const void *right);

/* The origin of one of the outputs of `sample`. */
fdl_origin fdl_origin_of_output(const fdl_origin *sample, fdl_output_step step);

/* The step from `sample` towards `descendant`, which comes from one of its outputs. */
fdl_output_step fdl_origin_next_step(const fdl_origin *sample, const fdl_origin *descendant);

/* How many steps a path has, or -1 if it ends within a step. */
int fdl_path_step_count(int64_t path);

/* The part of a list that is `sample` itself, or comes from its outputs. */
fdl_origin_list fdl_origin_list_under(fdl_origin_list list, const fdl_origin *sample);

#endif
