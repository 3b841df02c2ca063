/* The functions of libcurl that Feedline calls. The library is loaded on first use. */
#ifndef FDL_IO_REMOTE_LIBCURL_H
#define FDL_IO_REMOTE_LIBCURL_H

#include <curl/curl.h>

#include "core/library.h"

/* curl.h also defines these functions as macros, which would expand after `fdl_libcurl.`. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

/* Only the loader calls this. */
fdl_status fdl_libcurl_init(fdl_error *error);

/* clang-format off */
#define FDL_LIBCURL_FUNCTIONS(F) \
    F(curl_easy_cleanup) F(curl_easy_getinfo) F(curl_easy_header) F(curl_easy_init) \
    F(curl_easy_setopt) F(curl_easy_strerror) F(curl_easy_unescape) F(curl_free) F(curl_getdate) \
    F(curl_global_init) F(curl_multi_add_handle) F(curl_multi_cleanup) F(curl_multi_info_read) \
    F(curl_multi_init) F(curl_multi_remove_handle) F(curl_multi_setopt) \
    F(curl_multi_socket_action) F(curl_slist_append) F(curl_slist_free_all) F(curl_url) \
    F(curl_url_cleanup) F(curl_url_get) F(curl_url_set) F(curl_url_strerror) F(curl_version_info)
/* clang-format on */
FDL_LIBRARY(fdl_libcurl, FDL_LIBCURL_FILE, FDL_LIBCURL_FUNCTIONS, .init = fdl_libcurl_init);

/* Loads and initialises libcurl, unless that has been done. */
fdl_status fdl_libcurl_load(fdl_error *error);

/* The version that is loaded. Any thread may ask, after fdl_libcurl_load(). */
const char *fdl_libcurl_version(void);

#endif
