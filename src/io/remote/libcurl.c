#include "io/remote/libcurl.h"

static const char *version;

fdl_status fdl_libcurl_init(fdl_error *error)
{
    const CURLcode code = fdl_libcurl.curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK)
        return fdl_fail(error, FDL_ERROR_SYSTEM, "libcurl: %s",
                        fdl_libcurl.curl_easy_strerror(code));
    /* Each call to this writes to libcurl's static buffers, so it is called only here. */
    version = fdl_libcurl.curl_version_info(CURLVERSION_NOW)->version;
    return FDL_OK;
}

fdl_status fdl_libcurl_load(fdl_error *error)
{
    return FDL_LOAD(fdl_libcurl, "reading a URL", error);
}

const char *fdl_libcurl_version(void)
{
    return version;
}
