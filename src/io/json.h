/* Writing JSON, and reading it after an editor may have saved it. */
#ifndef FDL_IO_JSON_H
#define FDL_IO_JSON_H

#include <feedline/status.h>
#include <jansson.h>

/* The caller drops `*value`. Messages leave out the path. */
fdl_status fdl_json_parse(const char *text, size_t size, json_t **value, fdl_error *error);
fdl_status fdl_json_load(const char *path, size_t largest, json_t **value, fdl_error *error);

/* Jansson allocates even to take a value apart, and does not say when that fails. This corrects the
 * outcome of such work, if it began with one of the calls above. */
fdl_status fdl_json_outcome(fdl_status status, fdl_error *error);

/* Takes over both, and gives NULL if either is or memory runs out. Jansson's own calls fail on NULL
 * too, so one check of the whole value is enough. */
json_t *fdl_json_append(json_t *array, json_t *value);

/* The caller frees the text, which is NULL when out of memory. json_dumps() would then leave out
 * part of a key. */
char *fdl_json_dump(const json_t *value, size_t flags);

#endif
