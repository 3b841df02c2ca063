/* One request, and the judging of its reply. Of what a server or libcurl says, messages take only
 * what cannot echo a secret. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/base.h"
#include "core/clock.h"
#include "io/remote/download.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    SHORT_BUFFER = 64 << 10, /* hundreds of transfers may each have one */
    LONG_BUFFER = 512 << 10,
    LONG_TRANSFER = 4 << 20,
};

typedef struct request {
    fdl_transfer transfer;
    fdl_download *download;
    bool redirected;
    fdl_outcome *outcome;
    fdl_error *error;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];

    long code;         /* 0 until the reply has been judged */
    fdl_status status; /* of that, and of putting its bytes */
    int64_t position;  /* in the object, of the reply's next byte */
    char excuse[512];  /* the start of the body of a refusal */
    size_t excuse_size;
} request;

/* Empty if there is none. */
static const char *header(const request *self, const char *name)
{
    struct curl_header *found = NULL;
    const CURLHcode code =
        curl_easy_header(self->transfer.handle, name, 0, CURLH_HEADER, -1, &found);
    return code == CURLHE_OK ? found->value : "";
}

static bool has_bytes(const request *self)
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

static bool is_same_version(const fdl_version_marks *known, const fdl_version_marks *seen)
{
    return (seen->size < 0 || seen->size == known->size) &&
           (known->tag[0] ? strcmp(known->tag, seen->tag) == 0
                          : !known->modified[0] || strcmp(known->modified, seen->modified) == 0);
}

/* A file of records is unpacked if it begins as gzip or zstd does, whoever has compressed it. */
static fdl_status judge_coding(const request *self, const char *coding)
{
    const fdl_download *download = self->download;
    const bool is_text = download->size == FDL_WHOLE_OBJECT;
    if (strcmp(coding, "br") != 0 && strcmp(coding, "deflate") != 0 &&
        !(is_text && (strstr(coding, "gzip") || strcmp(coding, "zstd") == 0)) &&
        (download->learns || strcmp(coding, download->object->version.coding) == 0))
        return FDL_OK;
    return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                    "the server sends it with a Content-Encoding, though it is asked not to");
}

/* An empty object has no range to give. */
static bool is_empty(const request *self)
{
    const char *range = header(self, "Content-Range");
    return self->code == 416 && self->download->learns &&
           (!range[0] || strcmp(range, "bytes */0") == 0);
}

/* Some servers send a range with the status of a whole. */
static fdl_status judge_headers(request *self)
{
    fdl_download *download = self->download;
    fdl_object *object = download->object;
    curl_easy_getinfo(self->transfer.handle, CURLINFO_RESPONSE_CODE, &self->code);
    if (!has_bytes(self) && !is_empty(self))
        return FDL_OK;
    const char *range = header(self, "Content-Range");
    curl_off_t length = 0;
    if (self->code == 200)
        curl_easy_getinfo(self->transfer.handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    const bool is_part = self->code == 206 || (range[0] && length != 0);
    fdl_version_marks seen = {length};
    snprintf(seen.tag, sizeof seen.tag, "%s", header(self, "ETag"));
    snprintf(seen.modified, sizeof seen.modified, "%s", header(self, "Last-Modified"));
    snprintf(seen.coding, sizeof seen.coding, "%s", header(self, "Content-Encoding"));
    FDL_TRY(judge_coding(self, seen.coding));
    if (is_part && (!read_range(range, &self->position, &seen.size) ||
                    self->position > download->offset + download->done))
        return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                        "the server sends another range than was asked for");
    if (!download->learns)
        return is_same_version(&object->version, &seen) ? FDL_OK
                                                        : fdl_object_fail_changed(self->error);
    if (seen.tag[0]) /* mirrors, and a second upload of the same bytes, have other dates */
        memset(seen.modified, 0, sizeof seen.modified);
    object->version = seen;
    object->has_ranges = is_part;
    object->redirects = self->redirected;
    return FDL_OK;
}

/* A server may send more than was asked for, before the range and after it. */
static size_t take_body(char *bytes, size_t one, size_t size, void *context)
{
    request *self = context;
    fdl_download *download = self->download;
    self->transfer.heard_at = fdl_now();
    if (self->code == 0 && (self->status = judge_headers(self)) != FDL_OK)
        return CURL_WRITEFUNC_ERROR;
    if (!has_bytes(self)) {
        const size_t kept = FDL_MIN(size, sizeof self->excuse - 1 - self->excuse_size);
        memcpy(self->excuse + self->excuse_size, bytes, kept);
        self->excuse_size += kept;
        return kept > 0 ? size : CURL_WRITEFUNC_ERROR;
    }
    const int64_t early =
        FDL_MIN(download->offset + download->done - self->position, (int64_t)size);
    const int64_t wanted = FDL_MIN((int64_t)size - early, download->size - download->done);
    self->position += (int64_t)size;
    if (wanted > 0)
        self->status = download->put(download->context, download->done, bytes + early,
                                     (size_t)wanted, self->error);
    download->done += wanted;
    return self->status == FDL_OK && early + wanted == (int64_t)size ? size : CURL_WRITEFUNC_ERROR;
}

/* HTTP/2 would put all requests on one connection, whose speed object stores limit. Without a
 * folder of certificates, libcurl parses their file only once. */
static bool set_options(request *self, const char *address)
{
    CURL *handle = self->transfer.handle;
    const fdl_object *object = self->download->object;
    const fdl_client *client = object->client;
    const char *certificates =
        object->is_s3 && client->s3.certificates ? client->s3.certificates : client->certificates;
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* never wait for a name's look-up to end */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, (long)object->is_s3);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE,
                     (long)(self->download->size >= LONG_TRANSFER ? LONG_BUFFER : SHORT_BUFFER));
    curl_easy_setopt(handle, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, self->detail);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, self);
    return !curl_easy_setopt(handle, CURLOPT_URL, address) &&
           !curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https") &&
           !curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "identity") &&
           !curl_easy_setopt(handle, CURLOPT_USERAGENT, "feedline/" FDL_VERSION) &&
           (!certificates || !curl_easy_setopt(handle, CURLOPT_CAINFO, certificates));
}

/* A weak tag never matches, and a server that redirects may have tags of its own. */
static bool set_headers(request *self)
{
    CURL *handle = self->transfer.handle;
    const fdl_download *download = self->download;
    const fdl_object *object = download->object;
    const char *tag = object->version.tag;
    const bool matches =
        !download->learns && !object->redirects && tag[0] == '"' && tag[strlen(tag) - 1] == '"';
    char range[48];
    snprintf(range, sizeof range, "%" PRId64 "-%" PRId64, download->offset + download->done,
             download->offset + download->size - 1);
    return (download->size == FDL_WHOLE_OBJECT ||
            !curl_easy_setopt(handle, CURLOPT_RANGE, range)) &&
           (!matches || fdl_add_header(&self->headers, "If-Match", tag)) &&
           (!object->is_s3 || self->redirected ||
            fdl_s3_sign(&object->client->s3, handle, &self->headers)) &&
           !curl_easy_setopt(handle, CURLOPT_HTTPHEADER, self->headers);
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
                        self->detail,
                        self->download->object->is_s3 ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
    self->outcome->may_pass = result != CURLE_UNSUPPORTED_PROTOCOL && result != CURLE_URL_MALFORMAT;
    self->outcome->unanswered = self->code == 0;
    const bool is_short = result == CURLE_OK || result == CURLE_PARTIAL_FILE;
    return fdl_fail(self->error, FDL_ERROR_SYSTEM, "cannot download it: %s",
                    is_short ? "the reply is cut off" : curl_easy_strerror(result));
}

static void append_s3_advice(const request *self)
{
    const fdl_object *object = self->download->object;
    const char *region = header(self, "x-amz-bucket-region");
    if (self->code < 403 && region[0] && !region[strspn(region, LETTERS "0123456789-")])
        fdl_error_append(self->error, "; the bucket needs AWS_REGION=%.40s", region);
    else if (self->code == 403 && !object->client->s3.key)
        fdl_error_append(self->error, "; AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not set");
    else if (self->code == 404 && !strpbrk(strrchr(object->address, '/'), ".?"))
        fdl_error_append(self->error, "; if it is a folder, end it with a /");
}

static fdl_status fail_refused(const request *self)
{
    const long code = self->code;
    if (code == 416 && self->download->learns)
        return fdl_fail(self->error, FDL_ERROR_SYSTEM,
                        "the server refuses a range that reaches past its end (HTTP 416)");
    if (code == 412 || code == 416)
        return fdl_object_fail_changed(self->error);
    curl_off_t pause = 0;
    curl_easy_getinfo(self->transfer.handle, CURLINFO_RETRY_AFTER, &pause);
    self->outcome->pause = (double)FDL_MAX(pause, 0);
    self->outcome->may_pass =
        code == 408 || code == 429 || code >= 500 || strstr(self->excuse, "<Code>RequestTimeout<");
    fdl_error_set(self->error, "%s (HTTP %ld",
                  code == 404 || code == 410   ? "the server has no such file"
                  : code == 401 || code == 403 ? "the server denies access"
                                               : "the server does not give it",
                  code);
    const char *word = strstr(self->excuse, "<Code>");
    const size_t length = word ? strspn(word += strlen("<Code>"), LETTERS) : 0;
    if (length > 0 && word[length] == '<')
        fdl_error_append(self->error, ", %.*s", (int)length, word);
    fdl_error_append(self->error, ")");
    if (self->redirected && (code == 401 || code == 403))
        fdl_error_append(self->error, " after a redirect, whose target gets no keys or password");
    if (self->download->object->is_s3)
        append_s3_advice(self);
    return FDL_ERROR_SYSTEM;
}

static bool is_complete(const request *self)
{
    const fdl_download *download = self->download;
    const int64_t size = download->object->version.size;
    return download->done == download->size ||
           (download->learns &&
            (size < 0 ? self->transfer.result == CURLE_OK : download->done == size));
}

static fdl_status conclude(request *self)
{
    fdl_client *client = self->download->object->client;
    if (self->code == 0 && self->transfer.result == CURLE_OK)
        self->status = judge_headers(self);
    FDL_TRY(self->status);
    if (self->code == 0)
        return fail_transfer(self);
    if (!client->answered)
        client->answered = true;
    if (has_bytes(self))
        return is_complete(self) ? FDL_OK : fail_transfer(self);
    if (is_empty(self))
        return FDL_OK;
    const char *target = NULL;
    curl_easy_getinfo(self->transfer.handle, CURLINFO_REDIRECT_URL, &target);
    if (!target)
        return fail_refused(self);
    self->outcome->redirect = strdup(target);
    return self->outcome->redirect ? FDL_OK : fdl_fail_memory(self->error);
}

fdl_status fdl_download_request(fdl_download *download, const char *redirect, fdl_outcome *outcome,
                                fdl_error *error)
{
    *outcome = (fdl_outcome){0};
    request self = {{curl_easy_init()}, download, redirect != NULL, outcome, error};
    const bool ready = self.transfer.handle &&
                       set_options(&self, redirect ? redirect : download->object->address) &&
                       set_headers(&self);
    fdl_status status = ready ? fdl_client_perform(download->object->client, &self.transfer, error)
                              : fdl_fail_memory(error);
    if (status == FDL_OK)
        status = conclude(&self);
    curl_easy_cleanup(self.transfer.handle);
    curl_slist_free_all(self.headers);
    return status;
}
