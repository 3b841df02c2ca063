/* Makes one HTTP request, and checks its reply. Error messages quote a server or libcurl only where
 * the quoted text cannot contain a secret. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/base.h"
#include "core/clock.h"
#include "io/remote/download.h"
#include "io/remote/libcurl.h"
#include "io/remote/s3_error.h"
#include "io/remote/url.h"

#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

/* Returns a CURLcode from the calling function unless it is CURLE_OK. */
#define CURL_TRY(call)                     \
    do {                                   \
        const CURLcode curl_code = (call); \
        if (curl_code != CURLE_OK)         \
            return curl_code;              \
    } while (0)

enum {
    SMALL_BUFFER_SIZE = 64 << 10, /* hundreds of transfers may each have one */
    LARGE_BUFFER_SIZE = 512 << 10,
    MIN_LARGE_TRANSFER = 4 << 20,
};

typedef struct request {
    fdl_transfer transfer;
    fdl_download *download;
    fdl_destination destination;
    fdl_request_outcome *outcome;
    fdl_error *error;
    const char *aws_region; /* the one that the request is signed for; may be NULL */
    CURLU *address;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];

    long code;            /* the HTTP status; 0 until the headers have been checked */
    fdl_status status;    /* of that check, then of put(), and finally of the whole request */
    int64_t position;     /* the offset in the object of the reply's next byte */
    char error_body[512]; /* the start of the body of an error reply */
    size_t error_body_size;
} request;

/* Returns a header of the reply, or "" if the reply lacks it. */
static const char *header(const request *self, const char *name)
{
    struct curl_header *found = NULL;
    const CURLHcode code =
        fdl_libcurl.curl_easy_header(self->transfer.handle, name, 0, CURLH_HEADER, -1, &found);
    return code == CURLHE_OK ? found->value : "";
}

static bool is_success(const request *self)
{
    return self->code == 200 || self->code == 206;
}

/* Reads "bytes FIRST-LAST/SIZE". */
static bool read_range(const char *text, int64_t *first, int64_t *size)
{
    const char *slash = strchr(text, '/');
    if (strncmp(text, "bytes ", 6) != 0 || !slash)
        return false;
    char *end = NULL;
    *first = strtoll(text + 6, NULL, 10);
    *size = strtoll(slash + 1, &end, 10);
    return *first >= 0 && *size > *first && !*end;
}

static bool is_same_version(const fdl_object_version *known, const fdl_object_version *seen)
{
    return (seen->size < 0 || seen->size == known->size) &&
           (known->etag[0] ? strcmp(known->etag, seen->etag) == 0
                           : !known->last_modified[0] ||
                                 strcmp(known->last_modified, seen->last_modified) == 0);
}

/* A Content-Encoding of gzip or zstd is accepted for a file of records. Such a file is unpacked if
 * it begins with that format's magic bytes, whether its author or the server compressed it. */
static fdl_status check_encoding(const request *self, const char *encoding)
{
    const fdl_download *download = self->download;
    const bool is_text = download->size == FDL_WHOLE_OBJECT;
    if (strcmp(encoding, "br") != 0 && strcmp(encoding, "deflate") != 0 &&
        !(is_text && (strstr(encoding, "gzip") || strcmp(encoding, "zstd") == 0)) &&
        (download->learns_version || strcmp(encoding, download->object->version.encoding) == 0))
        return FDL_OK;
    return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                    "the server sends it with a Content-Encoding, though it is asked not to");
}

/* An empty object has no range, so a server answers a range request for it with 416. */
static bool is_empty(const request *self)
{
    const char *range = header(self, "Content-Range");
    return self->code == 416 && self->download->learns_version &&
           (!range[0] || strcmp(range, "bytes */0") == 0);
}

/* nginx and BusyBox make their ETag from the size and the date in seconds, in hexadecimal. Such an
 * ETag says no more than the date does. */
static void record_age(const request *self, const char *etag)
{
    const time_t last_modified = fdl_libcurl.curl_getdate(header(self, "Last-Modified"), NULL);
    const time_t sent = fdl_libcurl.curl_getdate(header(self, "Date"), NULL);
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIx64, (uint64_t)last_modified);
    self->download->validator_is_date = last_modified > 0 && (!etag[0] || strstr(etag, digits));
    self->download->age = (sent > 0 ? sent : time(NULL)) - last_modified;
}

/* Some servers send a range with the status 200, which normally means the whole object. */
static fdl_status check_headers(request *self)
{
    fdl_download *download = self->download;
    fdl_object *object = download->object;
    fdl_libcurl.curl_easy_getinfo(self->transfer.handle, CURLINFO_RESPONSE_CODE, &self->code);
    if (!is_success(self) && !is_empty(self))
        return FDL_OK;
    const char *range = header(self, "Content-Range");
    curl_off_t length = 0;
    if (self->code == 200)
        fdl_libcurl.curl_easy_getinfo(self->transfer.handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T,
                                      &length);
    const bool is_part = self->code == 206 || (range[0] && length != 0);
    fdl_object_version seen = {length};
    snprintf(seen.etag, sizeof seen.etag, "%s", header(self, "ETag"));
    snprintf(seen.last_modified, sizeof seen.last_modified, "%s", header(self, "Last-Modified"));
    snprintf(seen.encoding, sizeof seen.encoding, "%s", header(self, "Content-Encoding"));
    FDL_TRY(check_encoding(self, seen.encoding));
    if (is_part && (!read_range(range, &self->position, &seen.size) ||
                    self->position > download->offset + download->done))
        return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                        "the server sends another range than was asked for");
    if (!download->learns_version)
        return is_same_version(&object->version, &seen) ? FDL_OK
                                                        : fdl_object_fail_changed(self->error);
    record_age(self, seen.etag);
    if (seen.etag[0]) /* mirrors, and repeated uploads of the same bytes, differ in date */
        memset(seen.last_modified, 0, sizeof seen.last_modified);
    object->version = seen;
    object->has_ranges = is_part;
    object->redirects = self->destination.redirect != NULL;
    return FDL_OK;
}

/* A server may send more than was asked for, before the range and after it. */
static size_t receive_body(char *bytes, size_t item_size, size_t size, void *context)
{
    request *self = context;
    fdl_download *download = self->download;
    self->transfer.last_activity = fdl_now();
    if (self->code == 0 && (self->status = check_headers(self)) != FDL_OK)
        return CURL_WRITEFUNC_ERROR;
    if (!is_success(self)) {
        const size_t copied = FDL_MIN(size, sizeof self->error_body - 1 - self->error_body_size);
        memcpy(self->error_body + self->error_body_size, bytes, copied);
        self->error_body_size += copied;
        return copied > 0 ? size : CURL_WRITEFUNC_ERROR;
    }
    const int64_t skipped =
        FDL_MIN(download->offset + download->done - self->position, (int64_t)size);
    const int64_t wanted = FDL_MIN((int64_t)size - skipped, download->size - download->done);
    self->position += (int64_t)size;
    if (wanted > 0)
        self->status = download->put(download->context, download->done, bytes + skipped,
                                     (size_t)wanted, self->error);
    download->done += wanted;
    return self->status == FDL_OK && skipped + wanted == (int64_t)size ? size
                                                                       : CURL_WRITEFUNC_ERROR;
}

/* In S3, `.` and `..` are parts of a key like any other. libcurl refuses CURLOPT_PATH_AS_IS for
 * signed requests since version 8.14, but it sends the path of a parsed address as it is. */
static CURLcode set_address(request *self)
{
    const fdl_object *object = self->download->object;
    const bool is_s3 = fdl_object_is_s3(object);
    const char *address = self->destination.redirect ? self->destination.redirect : object->address;
    char *regional = NULL;
    if (is_s3 && !self->destination.redirect)
        address = regional = fdl_s3_address(&object->client->s3, &object->s3, self->aws_region);
    self->address = fdl_libcurl.curl_url();
    const CURLUcode code =
        self->address && address
            ? fdl_libcurl.curl_url_set(self->address, CURLUPART_URL, address,
                                       CURLU_NON_SUPPORT_SCHEME | (is_s3 ? CURLU_PATH_AS_IS : 0))
            : CURLUE_OUT_OF_MEMORY;
    free(regional);
    if (code != CURLUE_OK)
        return code == CURLUE_OUT_OF_MEMORY ? CURLE_OUT_OF_MEMORY : CURLE_URL_MALFORMAT;
    return fdl_libcurl.curl_easy_setopt(self->transfer.handle, CURLOPT_CURLU, self->address);
}

/* HTTP/2 would put all requests on one connection, and object stores limit the speed of a
 * connection. CURLOPT_CAPATH is cleared because libcurl then parses the file of certificates only
 * once. */
static CURLcode set_options(request *self)
{
    CURL *handle = self->transfer.handle;
    const fdl_object *object = self->download->object;
    const fdl_client *client = object->client;
    const char *certificates = fdl_object_is_s3(object) && client->s3.certificates
                                   ? client->s3.certificates
                                   : client->certificates;
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_QUICK_EXIT,
                                 1L); /* never wait for a DNS look-up to end */
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    fdl_libcurl.curl_easy_setopt(
        handle, CURLOPT_BUFFERSIZE,
        (long)(self->download->size >= MIN_LARGE_TRANSFER ? LARGE_BUFFER_SIZE : SMALL_BUFFER_SIZE));
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, self->detail);
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
    fdl_libcurl.curl_easy_setopt(handle, CURLOPT_WRITEDATA, self);
    char agent[64];
    snprintf(agent, sizeof agent, "feedline/" FDL_VERSION " libcurl/%s", fdl_libcurl_version());
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_USERAGENT, agent));
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https"));
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "identity"));
    return certificates ? fdl_libcurl.curl_easy_setopt(handle, CURLOPT_CAINFO, certificates)
                        : CURLE_OK;
}

static CURLcode add_header(struct curl_slist **headers, const char *name, const char *value)
{
    char *line = NULL;
    if (asprintf(&line, "%s: %s", name, value) < 0)
        return CURLE_OUT_OF_MEMORY;
    struct curl_slist *longer = fdl_libcurl.curl_slist_append(*headers, line);
    free(line);
    *headers = longer ? longer : *headers;
    return longer ? CURLE_OK : CURLE_OUT_OF_MEMORY;
}

/* Makes libcurl sign the request, if there are keys. `region` may be NULL. S3 demands the payload's
 * hash as a header, which libcurl 7 does not add. */
static CURLcode sign_for_s3(const fdl_s3 *s3, const char *region, CURL *handle,
                            struct curl_slist **headers)
{
    if (!s3->key)
        return CURLE_OK;
    fdl_text scope;
    fdl_text_set(&scope, "aws:amz:%s:s3", region ? region : FDL_S3_DEFAULT_REGION);
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope.chars));
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_USERNAME, s3->key));
    CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_PASSWORD, s3->secret));
    CURL_TRY(add_header(headers, "x-amz-content-sha256", SHA256_OF_NOTHING));
    return s3->token ? add_header(headers, "x-amz-security-token", s3->token) : CURLE_OK;
}

/* If-Match is left out for a weak ETag, which never matches. It is also left out if the server
 * redirects, because that server may have ETags of its own. */
static CURLcode set_headers(request *self)
{
    CURL *handle = self->transfer.handle;
    const fdl_download *download = self->download;
    const fdl_object *object = download->object;
    const char *etag = object->version.etag;
    const bool sends_if_match = !download->learns_version && !object->redirects && etag[0] == '"' &&
                                etag[strlen(etag) - 1] == '"';
    char range[48];
    snprintf(range, sizeof range, "%" PRId64 "-%" PRId64, download->offset + download->done,
             download->offset + download->size - 1);
    if (download->size != FDL_WHOLE_OBJECT)
        CURL_TRY(fdl_libcurl.curl_easy_setopt(handle, CURLOPT_RANGE, range));
    if (sends_if_match)
        CURL_TRY(add_header(&self->headers, "If-Match", etag));
    if (self->destination.in_store)
        CURL_TRY(sign_for_s3(&object->client->s3, self->aws_region, handle, &self->headers));
    return fdl_libcurl.curl_easy_setopt(handle, CURLOPT_HTTPHEADER, self->headers);
}

static CURLcode prepare(request *self)
{
    if (!self->transfer.handle)
        return CURLE_OUT_OF_MEMORY;
    CURL_TRY(set_address(self));
    CURL_TRY(set_options(self));
    return set_headers(self);
}

/* Returns libcurl's detailed message, or a general one if the detailed message could hold a
 * password. libcurl quotes a proxy's URL that it cannot parse. It may also take part of a password
 * that has an unescaped `/` for the host. */
static const char *libcurl_message(const request *self)
{
    const bool hides_host = strstr(fdl_url_shown(self->download->object->address).chars, "://...");
    return self->detail[0] && !strpbrk(self->detail, "@?") && !hides_host
               ? self->detail
               : fdl_libcurl.curl_easy_strerror(self->transfer.result);
}

/* Whether libcurl will not make this request, whatever the network does. */
static bool is_rejected_by_libcurl(CURLcode result)
{
    return result == CURLE_UNSUPPORTED_PROTOCOL || result == CURLE_URL_MALFORMAT ||
           result == CURLE_BAD_FUNCTION_ARGUMENT || result == CURLE_NOT_BUILT_IN ||
           result == CURLE_UNKNOWN_OPTION;
}

static fdl_status fail_transfer(const request *self)
{
    const CURLcode result = self->transfer.result;
    if (result == CURLE_OUT_OF_MEMORY)
        return fdl_fail_memory(self->error);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                        "the server cannot be trusted: %s; %s names the file of certificates to "
                        "trust",
                        libcurl_message(self),
                        fdl_object_is_s3(self->download->object) ? "AWS_CA_BUNDLE"
                                                                 : "CURL_CA_BUNDLE");
    if (is_rejected_by_libcurl(result))
        return fdl_fail(self->error, FDL_ERROR_SYSTEM, "libcurl %s refuses the request: %s",
                        fdl_libcurl_version(), libcurl_message(self));
    self->outcome->is_transient = true;
    self->outcome->unanswered = self->code == 0;
    const bool is_short = result == CURLE_OK || result == CURLE_PARTIAL_FILE;
    return fdl_fail(self->error, FDL_ERROR_SYSTEM, "cannot download it: %s",
                    is_short ? "the reply is cut off" : libcurl_message(self));
}

static fdl_status fail_http_status(const request *self, const fdl_s3_error *s3_error)
{
    const long code = self->code;
    if (code == 416 && self->download->learns_version)
        return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                        "the server refuses a range that reaches past its end (HTTP 416)");
    if (code == 412 || code == 416)
        return fdl_object_fail_changed(self->error);
    curl_off_t pause = 0;
    fdl_libcurl.curl_easy_getinfo(self->transfer.handle, CURLINFO_RETRY_AFTER, &pause);
    self->outcome->pause = (double)FDL_MAX(pause, 0);
    self->outcome->is_transient = code == 408 || code == 429 || code >= 500 ||
                                  strcmp(s3_error->code.chars, "RequestTimeout") == 0;
    if (self->download->learns_version && !self->outcome->is_transient)
        self->download->object->is_unavailable =
            code == 400 || code == 401 || code == 403 || code == 404 || code == 410;
    fdl_error_set(self->error, "%s (HTTP %ld",
                  code == 404 || code == 410   ? "the server has no such file"
                  : code == 401 || code == 403 ? "the server denies access"
                                               : "the server does not give it",
                  code);
    if (s3_error->code.chars[0])
        fdl_error_append(self->error, ", %s", s3_error->code.chars);
    fdl_error_append(self->error, ")");
    if (self->destination.redirect && !self->destination.in_store && (code == 401 || code == 403))
        fdl_error_append(self->error, " after a redirect, whose target gets no keys or password");
    if (fdl_object_is_s3(self->download->object))
        fdl_s3_error_advise(s3_error, self->download->object, self->error);
    return FDL_ERROR_SYSTEM;
}

static bool is_complete(const request *self)
{
    const fdl_download *download = self->download;
    const int64_t size = download->object->version.size;
    return download->done == download->size ||
           (download->learns_version &&
            (size < 0 ? self->transfer.result == CURLE_OK : download->done == size));
}

static fdl_status learn_aws_region(request *self, const char *region)
{
    const fdl_object *object = self->download->object;
    const char *used = self->aws_region ? self->aws_region : FDL_S3_DEFAULT_REGION;
    if (!region[0] || strcmp(region, used) == 0)
        return FDL_OK;
    FDL_TRY(fdl_s3_learn_region(&object->client->s3, object->s3.bucket, region, self->error));
    self->outcome->new_aws_region = true;
    return FDL_OK;
}

/* libcurl resolves `..` in a redirect, which in S3 would name another key. */
static fdl_status record_redirect(request *self, const char *resolved)
{
    const fdl_object *object = self->download->object;
    const char *location = header(self, "Location");
    fdl_text origin = {""};
    if (fdl_object_is_s3(object) && location[0] == '/' && location[1] != '/')
        origin = fdl_url_origin(resolved);
    else if (!fdl_object_is_s3(object) || !fdl_path_is_url(location))
        location = resolved;
    char *escaped = fdl_url_escape(location);
    if (escaped && asprintf(&self->outcome->redirect, "%s%s", origin.chars, escaped) < 0)
        self->outcome->redirect = NULL;
    free(escaped);
    return self->outcome->redirect ? FDL_OK : fdl_fail_memory(self->error);
}

static fdl_status handle_reply(request *self)
{
    fdl_client *client = self->download->object->client;
    if (self->code == 0 && self->transfer.result == CURLE_OK)
        self->status = check_headers(self);
    FDL_TRY(self->status);
    if (self->code == 0)
        return fail_transfer(self);
    if (!client->answered)
        client->answered = true;
    if (is_success(self))
        return is_complete(self) ? FDL_OK : fail_transfer(self);
    if (is_empty(self))
        return FDL_OK;
    const fdl_s3_error s3_error =
        fdl_s3_error_read(self->destination.in_store ? &client->s3 : NULL, self->code,
                          self->error_body, header(self, "x-amz-bucket-region"));
    FDL_TRY(learn_aws_region(self, s3_error.region.chars));
    const char *target = NULL;
    fdl_libcurl.curl_easy_getinfo(self->transfer.handle, CURLINFO_REDIRECT_URL, &target);
    if (target && self->code / 100 == 3)
        return record_redirect(self, target);
    return self->outcome->new_aws_region ? FDL_OK : fail_http_status(self, &s3_error);
}

static void on_transfer_finished(fdl_transfer *transfer)
{
    request *self = (request *)transfer;
    self->status = handle_reply(self);
}

fdl_status fdl_download_request(fdl_download *download, fdl_destination destination,
                                fdl_request_outcome *outcome, fdl_error *error)
{
    const fdl_object *object = download->object;
    *outcome = (fdl_request_outcome){0};
    request self = {{fdl_libcurl.curl_easy_init(), .on_finish = on_transfer_finished},
                    download,
                    destination,
                    outcome,
                    error};
    self.aws_region =
        destination.in_store ? fdl_s3_region(&object->client->s3, object->s3.bucket) : NULL;
    self.transfer.result = prepare(&self);
    const fdl_status status = self.transfer.result == CURLE_OK
                                  ? fdl_client_perform(object->client, &self.transfer, error)
                                  : fail_transfer(&self);
    fdl_libcurl.curl_easy_cleanup(self.transfer.handle); /* if the transfer never began */
    fdl_libcurl.curl_url_cleanup(self.address);
    fdl_libcurl.curl_slist_free_all(self.headers);
    return status == FDL_OK ? self.status : status;
}
