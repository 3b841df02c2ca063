/* URLs as users write them. A URL's user name, password and query are treated as secrets. */
#ifndef FDL_IO_REMOTE_URL_H
#define FDL_IO_REMOTE_URL_H

#include <stdbool.h>
#include <stddef.h>

#include "core/text.h"

bool fdl_path_is_url(const char *path);
bool fdl_url_is_s3(const char *url);

/* Returns the length of the URL without its query. An s3:// URL has no query. */
size_t fdl_url_length(const char *url);

/* Returns a path, a URL or a list of them without secrets, for messages. See also
 * fdl_hide_secrets(). */
fdl_text fdl_url_shown(const char *text);

/* Returns "scheme://host:port" in lower case, as libcurl would connect to it. The result is empty
 * if libcurl cannot parse the address. */
fdl_text fdl_url_origin(const char *address);

/* Whether a comma just after this text could be part of a URL's password or query. */
bool fdl_url_may_continue(const char *text);

/* The next three functions return a string that the caller frees, or NULL when out of memory. */

/* Returns the URL of a file in a folder. It keeps the folder's query. */
char *fdl_url_join(const char *folder, const char *name);

/* Percent-encodes everything except letters, digits, `-._~` and the characters in `unescaped`. */
char *fdl_url_encode(const char *text, const char *unescaped);

/* Percent-encodes only what no URL may hold, such as spaces. */
char *fdl_url_escape(const char *url);

/* Checks an http(s):// URL, which may have been typed with spaces, and gives the escaped address
 * for a request. The caller frees `*address`, also on failure. */
fdl_status fdl_url_address(const char *url, char **address, fdl_error *error);

#endif
