/* The functions of url.h that use libcurl's parser, so that they see a URL as a request will. */
#include <ctype.h>
#include <strings.h>

#include "core/error.h"
#include "io/remote/libcurl.h"
#include "io/remote/url.h"

fdl_text fdl_url_origin(const char *address)
{
    fdl_text origin = {""};
    if (fdl_libcurl_load(NULL) != FDL_OK)
        return origin;
    char *scheme = NULL, *host = NULL, *port = NULL;
    CURLU *parsed = fdl_libcurl.curl_url();
    if (parsed && !fdl_libcurl.curl_url_set(parsed, CURLUPART_URL, address, 0) &&
        !fdl_libcurl.curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
        !fdl_libcurl.curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
        !fdl_libcurl.curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT))
        fdl_text_set(&origin, "%s://%s:%s", scheme, host, port);
    for (char *at = origin.chars; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    fdl_libcurl.curl_free(scheme);
    fdl_libcurl.curl_free(host);
    fdl_libcurl.curl_free(port);
    fdl_libcurl.curl_url_cleanup(parsed);
    return origin;
}

fdl_status fdl_url_address(const char *url, char **address, fdl_error *error)
{
    *address = NULL;
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return fdl_fail(error, FDL_ERROR_USAGE, "only http://, https:// and s3:// URLs are read");
    FDL_TRY(fdl_libcurl_load(error));
    *address = fdl_url_escape(url);
    CURLU *parsed = fdl_libcurl.curl_url();
    const CURLUcode code = parsed && *address
                               ? fdl_libcurl.curl_url_set(parsed, CURLUPART_URL, *address, 0)
                               : CURLUE_OUT_OF_MEMORY;
    fdl_libcurl.curl_url_cleanup(parsed);
    if (code == CURLUE_OK)
        return FDL_OK;
    if (code == CURLUE_OUT_OF_MEMORY)
        return fdl_fail_memory(error);
    return fdl_fail(
        error, FDL_ERROR_USAGE,
        "the URL is malformed (%s); in a password, write / ? # @ as %%2F %%3F %%23 %%40",
        fdl_libcurl.curl_url_strerror(code));
}
