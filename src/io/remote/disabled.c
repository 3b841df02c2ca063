/* Stands in for the files that use libcurl, in a build without the feature `http`. Making a client
 * that has connections fails, so nothing reaches the functions that transfer data. */
#include "core/library.h"
#include "io/remote/download.h"
#include "io/remote/listing.h"
#include "io/remote/url.h"

#if !FDL_WITH_HTTP

static fdl_status fail(fdl_error *error)
{
    return fdl_fail_disabled("http", "reading a URL", error);
}

fdl_status fdl_event_loop_new(int connections, int64_t timeout, fdl_event_loop **loop,
                              fdl_error *error)
{
    *loop = NULL;
    return fail(error);
}

void fdl_event_loop_perform(fdl_event_loop *loop, fdl_transfer *transfer)
{
}
void fdl_event_loop_stop(fdl_event_loop *loop)
{
}
void fdl_event_loop_free(fdl_event_loop *loop)
{
}

fdl_status fdl_download_request(fdl_download *download, fdl_destination destination,
                                fdl_request_outcome *outcome, fdl_error *error)
{
    *outcome = (fdl_request_outcome){0};
    return fail(error);
}

fdl_status fdl_s3_list(const char *pattern, const char *const *endings, fdl_names *urls,
                       fdl_error *error)
{
    return fail(error);
}

fdl_status fdl_url_address(const char *url, char **address, fdl_error *error)
{
    *address = NULL;
    return fail(error);
}

fdl_text fdl_url_origin(const char *address)
{
    return (fdl_text){""};
}

#endif
