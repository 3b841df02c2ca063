/* A pipeline is a list of operators with their parameters. No data is read until the pipeline is
 * opened.
 *
 * The functions that build a pipeline return no status. The pipeline remembers the first error, and
 * fdl_iterator_open() reports it. That also works if the pipeline is NULL because memory ran out.
 * Arguments are copied unless a function says otherwise.
 *
 * Only one thread may build a pipeline. After that, any number of threads may open it at once. */
#ifndef FEEDLINE_PIPELINE_H
#define FEEDLINE_PIPELINE_H

#include "operator.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct fdl_pipeline fdl_pipeline;

FDL_API fdl_pipeline *fdl_pipeline_new(void);

/* Frees the pipeline. Iterators that were opened on it keep working. */
FDL_API void fdl_pipeline_free(fdl_pipeline *pipeline);

/* Appends the operators of a YAML file. The path "-" means standard input. */
FDL_API void fdl_pipeline_load(fdl_pipeline *pipeline, const char *path);

/* Appends the operators of a YAML text. */
FDL_API void fdl_pipeline_parse(fdl_pipeline *pipeline, const char *yaml);

/* Sets the variable `$name`. The value is never parsed as YAML. It replaces the default in the
 * YAML's `variables`, and any value from an earlier call. */
FDL_API void fdl_pipeline_define(fdl_pipeline *pipeline, const char *name, const char *value);

/* Lists the variables' defaults that opening the pipeline would use. Call it with `index` 0, 1, 2
 * and so on, until it returns false. The strings are valid until the pipeline is freed. */
FDL_API bool fdl_pipeline_default(const fdl_pipeline *pipeline, int index, const char **name,
                                  const char **value);

/* Fails if a variable has no value, or if a value was given for a variable that the pipeline does
 * not use. The message names all such variables. Opening the pipeline makes this check too. */
FDL_API fdl_status fdl_pipeline_check_variables(const fdl_pipeline *pipeline, fdl_error *error);

/* Appends one operator and returns its id, or -1 if building has failed. Hooks, requests and
 * reports refer to an operator by its id. Ids count from 0 in the order of appending. The other
 * functions that append an operator return its id in the same way.
 *
 * To build a tree, append the operators of each input in turn, beginning with that input's source.
 * Then append a join such as `zip`, `concat` or `mix`, and set its `inputs` to the number of
 * inputs. The operators under `inputs:` in YAML also get their ids before their join does. */
FDL_API int fdl_pipeline_add(fdl_pipeline *pipeline, const char *name);

/* These functions set a parameter of the operator that was appended last. Text is taken literally,
 * so `$` does not begin a variable. A list parameter splits the text at commas. A pointer must stay
 * valid until the pipeline's iterators are closed. */
FDL_API void fdl_pipeline_set(fdl_pipeline *pipeline, const char *name, const char *value);
FDL_API void fdl_pipeline_set_int(fdl_pipeline *pipeline, const char *name, int64_t value);
FDL_API void fdl_pipeline_set_float(fdl_pipeline *pipeline, const char *name, double value);
FDL_API void fdl_pipeline_set_list(fdl_pipeline *pipeline, const char *name,
                                   const char *const *values, int count);
FDL_API void fdl_pipeline_set_pointer(fdl_pipeline *pipeline, const char *name, void *value);

/* Lists the operators as JSON, in the order of their ids. The caller frees `*json` with free().
 *
 * Each operator is [name, {parameter: value}]. A value is a string, or a list or mapping of
 * strings. As in YAML, "$name" is a variable, "$name/rest" is a path below that variable, and "$$"
 * begins text that starts with a dollar sign. The call fails if a name is unknown, or if a
 * parameter is a pointer. */
FDL_API fdl_status fdl_pipeline_describe(const fdl_pipeline *pipeline, char **json,
                                         fdl_error *error);

/* One column of records in memory. */
typedef struct fdl_array {
    fdl_column column; /* the type of one record; no length in its shape may vary */
    /* All records, with no gaps. They must stay unchanged until the pipeline's iterators are
     * closed. */
    const void *data;
} fdl_array;

/* Appends a source of `record_count` records in the caller's memory. */
FDL_API int fdl_pipeline_add_arrays(fdl_pipeline *pipeline, int64_t record_count,
                                    const fdl_array *arrays, int array_count);

typedef struct fdl_callback {
    size_t size; /* sizeof(fdl_callback) */
    fdl_sample_fn run;
    void *context; /* must stay valid until the pipeline's iterators are closed */
    /* The columns that `run` always writes. `run` may also rewrite any other column, but must keep
     * that column's type. */
    const fdl_column *columns;
    int column_count;
    unsigned flags;                  /* FDL_RANDOM, FDL_SERIAL */
    void (*free_local)(void *local); /* see fdl_sample_local(); may be NULL */
    const char *name; /* the operator's name in errors, reports and traces; may be NULL */
    /* An alternative to `run`. See `run_chunk` and `min_rows` in fdl_descriptor. */
    fdl_chunk_fn run_chunk;
    int64_t min_rows;
} fdl_callback;

/* Appends a source whose callback reads the record that fdl_sample_index() names. If `record_count`
 * is FDL_VARIES, the source is a stream; see fdl_operator_set_count(). */
FDL_API int fdl_pipeline_add_source(fdl_pipeline *pipeline, int64_t record_count,
                                    const fdl_callback *callback);

/* Appends `map`, which calls the callback for each sample. */
FDL_API int fdl_pipeline_add_map(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Appends `filter`, whose callback leaves samples out with fdl_sample_drop(). */
FDL_API int fdl_pipeline_add_filter(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Appends `flat_map`, whose callback emits any number of outputs for each sample with
 * fdl_sample_emit(). The callback must emit the same outputs whenever it gets the same sample and
 * the same random numbers. */
FDL_API int fdl_pipeline_add_flat_map(fdl_pipeline *pipeline, const fdl_callback *callback);

/* Registers the caller's own operator, so that this pipeline can use it by name, in YAML too. The
 * operator may be of any kind in operator.h except FDL_TREE_OPERATOR. The descriptor is copied.
 * Everything that it points to must stay valid until the pipeline is freed and its iterators are
 * closed. */
FDL_API void fdl_pipeline_register(fdl_pipeline *pipeline, const fdl_descriptor *descriptor);

#ifdef __cplusplus
}
#endif
#endif
