/* Helpers around Jansson that read and write JSON, and that report a lack of memory reliably. The
 * readers accept the byte order mark that some editors add. */
#ifndef FDL_IO_JSON_H
#define FDL_IO_JSON_H

#include <feedline/status.h>
#include <jansson.h>

/* The caller releases `*value` with json_decref(). Error messages omit the path. */
fdl_status fdl_json_parse(const char *text, size_t size, json_t **value, fdl_error *error);
fdl_status fdl_json_load(const char *path, size_t max_size, json_t **value, fdl_error *error);

/* Jansson allocates memory even to unpack a value, and does not report when that allocation fails.
 * This function returns `status`, but turns a failure into an out-of-memory error if errno says so.
 * The work must have begun with one of the two functions above, which clear errno. */
fdl_status fdl_json_check_memory(fdl_status status, fdl_error *error);

/* Appends `value` and returns `array`, taking ownership of both. Returns NULL if either is NULL or
 * memory runs out. Jansson's own functions also fail on NULL, so the caller need only check the
 * finished value. */
json_t *fdl_json_append(json_t *array, json_t *value);

/* Returns the value as text that the caller frees, or NULL when out of memory. Use this in place of
 * json_dumps(), which silently drops part of a key when memory runs out. */
char *fdl_json_dump(const json_t *value, size_t flags);

#endif
