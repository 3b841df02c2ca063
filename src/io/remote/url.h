/* URLs as users give them. Their user, password and query are secrets. */
#ifndef FDL_IO_REMOTE_URL_H
#define FDL_IO_REMOTE_URL_H

#include <stdbool.h>
#include <stddef.h>

#include "core/text.h"

bool fdl_url_is_s3(const char *url);

/* The length of what comes before its query. An s3:// URL has none. */
size_t fdl_url_length(const char *url);

/* A path, a URL or a list of them, as messages may give it. See also fdl_hide_secrets(). */
fdl_text fdl_url_shown(const char *text);

/* "scheme://host:port" in lower case, as libcurl would connect to it. Empty if libcurl cannot parse
 * the address. */
fdl_text fdl_url_origin(const char *address);

/* Whether a comma just after this text could be part of a URL's password or query. */
bool fdl_url_may_go_on(const char *text);

/* The caller frees what these give, which is NULL when out of memory. */

/* The URL of a file in a folder, with the folder's query. */
char *fdl_url_join(const char *folder, const char *name);

/* Percent-encodes all but letters, digits, `-._~` and the characters in `kept`. */
char *fdl_url_encode(const char *text, const char *kept);

/* Percent-encodes only what no URL may hold, such as spaces. */
char *fdl_url_escape(const char *url);

/* What a request names for an http(s):// URL, which may have been typed with spaces. */
fdl_status fdl_url_address(const char *url, char **address, fdl_error *error);

#endif
