/* A pipeline is a list of operators with their parameters. It touches no data until it is opened.
 *
 * Building returns no status: the first error sticks and fdl_iterator_open() reports it, also when
 * the pipeline is NULL for lack of memory. Arguments are copied unless a call says otherwise. One
 * thread builds a pipeline; any number may then open it at once. */
#ifndef FEEDLINE_PIPELINE_H
#define FEEDLINE_PIPELINE_H

#include "operator.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_pipeline fdl_pipeline;

FDL_API fdl_pipeline *fdl_pipeline_new(void);

/* Iterators that were opened on it carry on. */
FDL_API void fdl_pipeline_free(fdl_pipeline *pipeline);

/* Appends the operators of a YAML file; "-" is standard input. */
FDL_API void fdl_pipeline_load(fdl_pipeline *pipeline, const char *path);

/* Appends the operators of a YAML text. */
FDL_API void fdl_pipeline_parse(fdl_pipeline *pipeline, const char *yaml);

/* Gives `$name` its value, which is never parsed as YAML. It takes the place of the default in the
 * YAML's `variables`, and of the value from an earlier call. */
FDL_API void fdl_pipeline_define(fdl_pipeline *pipeline, const char *name, const char *value);

/* Gives the defaults that opening would use, one for each `index` from 0 on, and false past the
 * last. The texts are valid until the pipeline is freed. */
FDL_API bool fdl_pipeline_default(const fdl_pipeline *pipeline, int index, const char **name,
                                  const char **value);

/* Fails if variables have no value, or if a value was given for one that the pipeline does not use.
 * The message names them all. Opening makes this check too. */
FDL_API fdl_status fdl_pipeline_check_variables(const fdl_pipeline *pipeline, fdl_error *error);

/* Appends one operator, and returns its id, by which hooks, requests and reports refer to it. Ids
 * count from 0 in the order of appending. It is -1 if building has failed. The other functions that
 * append an operator return the same.
 *
 * For a tree, append each input in turn, from its source on; then `zip`, `concat` or `mix`, with
 * `inputs` set to their number. YAML's `inputs:` come before their operator in the same way. */
FDL_API int fdl_pipeline_add(fdl_pipeline *pipeline, const char *name);

/* These set a parameter of the last operator. Text is taken as it is, `$` included; a list
 * parameter splits it at commas. A pointer must stay valid until its iterators close. */
FDL_API void fdl_pipeline_set(fdl_pipeline *pipeline, const char *name, const char *value);
FDL_API void fdl_pipeline_set_int(fdl_pipeline *pipeline, const char *name, int64_t value);
FDL_API void fdl_pipeline_set_float(fdl_pipeline *pipeline, const char *name, double value);
FDL_API void fdl_pipeline_set_list(fdl_pipeline *pipeline, const char *name,
                                   const char *const *values, int count);
FDL_API void fdl_pipeline_set_pointer(fdl_pipeline *pipeline, const char *name, void *value);

/* Lists the operators, by id, as JSON: each is [name, {parameter: value}], and a value is a string,
 * or a list or mapping of them. As in YAML, "$name" is a variable, "$name/rest" is a path below it,
 * and "$$" begins text with a dollar sign. Their names are checked, and pointers are refused. The
 * caller frees it with free(). */
FDL_API fdl_status fdl_pipeline_describe(const fdl_pipeline *pipeline, char **json,
                                         fdl_error *error);

/* One column of records in memory. */
typedef struct fdl_array {
    fdl_column column; /* the type of one record, in which no length varies */
    const void *data;  /* all records, dense; it must stay as it is until its iterators close */
} fdl_array;

/* Appends a source of `record_count` records in the caller's memory. */
FDL_API int fdl_pipeline_add_arrays(fdl_pipeline *pipeline, int64_t record_count,
                                    const fdl_array *arrays, int array_count);

typedef struct fdl_callback {
    size_t size; /* sizeof(fdl_callback) */
    fdl_sample_fn run;
    void *context; /* must stay valid until its iterators close */
    /* What `run` always writes. It may also rewrite any other column, keeping its type. */
    const fdl_column *columns;
    int column_count;
    unsigned flags;                  /* FDL_RANDOM, FDL_SERIAL */
    void (*free_local)(void *local); /* see fdl_sample_local(); may be NULL */
    const char *name;       /* what errors, reports and traces call the operator; may be NULL */
    fdl_chunk_fn run_chunk; /* in place of `run`; this and `min_rows` are as in fdl_descriptor */
    int64_t min_rows;
} fdl_callback;

/* Appends a source that calls back for the record that fdl_sample_index() names. With a count of
 * FDL_VARIES it is a stream: see fdl_operator_set_count(). */
FDL_API int fdl_pipeline_add_source(fdl_pipeline *pipeline, int64_t record_count,
                                    const fdl_callback *callback);

/* Appends `map`, which calls back for each sample. */
FDL_API int fdl_pipeline_add_map(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Appends `filter`, whose callback leaves samples out with fdl_sample_drop(). */
FDL_API int fdl_pipeline_add_filter(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Appends `flat_map`, whose callback gives any number of outputs for each sample with
 * fdl_sample_emit(). It must give the same outputs whenever it gets the same sample and draws. */
FDL_API int fdl_pipeline_add_flat_map(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Lets this pipeline name the caller's own operator, of any kind in operator.h, in YAML too. What
 * the descriptor points to must stay valid until the pipeline is freed and its iterators are
 * closed. */
FDL_API void fdl_pipeline_register(fdl_pipeline *pipeline, const fdl_descriptor *descriptor);

#ifdef __cplusplus
}
#endif
#endif
