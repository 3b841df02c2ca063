#include "formats/tokens.h"

#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/tensor.h"
#include "formats/megatron.h"
#include "formats/npy.h"
#include "io/paths.h"
#include "io/remote/url.h"

enum {
    LLMC_HEADER_SIZE = 1024,
    LLMC_UINT16 = 20240520,
    LLMC_UINT32 = 20240801,
    SAMPLED_BYTES = 4096,
    MIN_SAMPLED_TOKENS = 64,
    MAX_PLAUSIBLE_TOKEN = (1 << 20) - 1, /* vocabularies have up to about a million tokens */
    MAX_UPPER_HALF = MAX_PLAUSIBLE_TOKEN >> 16,
};

/* Where a file's tokens lie. */
typedef struct layout {
    int64_t offset, token_size;
} layout;

static fdl_status read_npy_layout(const fdl_file *file, layout *found, fdl_error *error)
{
    fdl_npy npy;
    FDL_TRY(fdl_npy_read(file, &npy, error));
    if (!fdl_dtype_is_integer(npy.dtype) || npy.dtype == FDL_INT8 || npy.dtype == FDL_INT16 ||
        npy.big_endian || npy.ndim != 1 || npy.offset % npy.element_size != 0)
        return fdl_fail(
            error, FDL_ERROR_DATA,
            "it holds %s, not one row of little-endian tokens; the source npy reads that",
            fdl_type_text(npy.dtype, FDL_MIN(npy.ndim, FDL_MAX_DIMS), npy.shape).text);
    *found = (layout){npy.offset, npy.element_size};
    return FDL_OK;
}

/* Leaves `*found` unchanged if the file has no header. */
static fdl_status read_header(const fdl_file *file, layout *found, fdl_error *error)
{
    uint32_t words[3] = {0};
    FDL_TRY(fdl_read_at(file->descriptor, 0, words, FDL_MIN(file->size, sizeof words), error));
    if (memcmp(words, FDL_NPY_MAGIC, sizeof FDL_NPY_MAGIC - 1) == 0)
        return read_npy_layout(file, found, error);
    if (memcmp(words, FDL_MEGATRON_MAGIC, sizeof FDL_MEGATRON_MAGIC - 1) == 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it is Megatron's index of a file of tokens; name that .bin file");
    if (words[0] != LLMC_UINT16 && words[0] != LLMC_UINT32)
        return FDL_OK;
    *found = (layout){LLMC_HEADER_SIZE, words[0] == LLMC_UINT16 ? 2 : 4};
    const int64_t size = found->offset + words[2] * found->token_size;
    if (size == (int64_t)file->size)
        return FDL_OK;
    return fdl_fail(
        error, FDL_ERROR_DATA,
        "the file is %s: its header's %" PRIu32 " tokens need %" PRId64 " bytes, not %zu",
        size > (int64_t)file->size ? "cut off" : "too long", words[2], size, file->size);
}

/* Leaves `*found` unchanged if the file has no .idx file. */
static fdl_status read_megatron_layout(const fdl_token_options *options,
                                       const fdl_record_file *stored, layout *found,
                                       fdl_error *error)
{
    fdl_megatron_index index;
    FDL_TRY(fdl_megatron_read_index(stored, &index, error));
    if (!index.type)
        return FDL_OK;
    if (options->dtype && options->token_size != index.token_size)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "its .idx file says that its tokens are %s, not %s; leave `dtype` out",
                        index.type, options->dtype);
    if (index.data_size >= 0 && index.data_size != stored->size)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the file is %s: its .idx file lists %" PRId64 " bytes, not %" PRId64,
                        index.data_size > stored->size ? "cut off" : "too long", index.data_size,
                        stored->size);
    *found = (layout){0, index.token_size};
    return FDL_OK;
}

/* Checks that `dtype` is plausible. Tokens that are read at half their real width pass any
 * `vocab_size` check, but every second value is a small upper half. Tokens that are read at twice
 * their real width are huge. */
static fdl_status check_width(const fdl_token_options *options, const fdl_file *file,
                              fdl_error *error)
{
    char head[SAMPLED_BYTES];
    const size_t width = (size_t)options->token_size;
    const size_t count = FDL_MIN(file->size, sizeof head) / width;
    if (options->trust_dtype || count < MIN_SAMPLED_TOKENS)
        return FDL_OK;
    FDL_TRY(fdl_read_at(file->descriptor, 0, head, count * width, error));
    uint64_t greatest[2] = {0}; /* at even positions and at odd positions */
    size_t huge = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t token = 0;
        memcpy(&token, head + i * width, width);
        greatest[i % 2] = FDL_MAX(greatest[i % 2], token);
        huge += token > (uint64_t)FDL_MAX(options->vocab_size, MAX_PLAUSIBLE_TOKEN);
    }
    if (greatest[1] <= MAX_UPPER_HALF && greatest[0] > 2 * greatest[1] + 1)
        fdl_error_set(error,
                      "every second token at its start is at most %" PRIu64
                      ", so its tokens seem wider than %s",
                      greatest[1], options->dtype);
    else if (huge > count / 2)
        fdl_error_set(error,
                      "most tokens at its start are above a million, so its tokens seem narrower "
                      "than %s",
                      options->dtype);
    else
        return FDL_OK;
    fdl_error_append(error,
                     "; give the `dtype` that it was written with, or `trust_dtype: true` "
                     "if %s is right",
                     options->dtype);
    return FDL_ERROR_USAGE;
}

/* Leaves `*found` unchanged if the file has neither a header nor an .idx file. */
static fdl_status find_layout(const fdl_token_options *options, const fdl_record_file *stored,
                              const fdl_file *plain, layout *found, fdl_error *error)
{
    FDL_TRY(read_header(plain, found, error));
    if (found->token_size > 0 && options->dtype && options->token_size != found->token_size)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "by its header a token has %" PRId64 " bytes, so it is not %s",
                        found->token_size, options->dtype);
    return found->token_size > 0 ? FDL_OK : read_megatron_layout(options, stored, found, error);
}

static fdl_status scan_tokens(const void *context, const fdl_record_file *stored,
                              const fdl_file *plain, fdl_index *index, fdl_error *error)
{
    const fdl_token_options *options = context;
    layout found = {0};
    FDL_TRY(find_layout(options, stored, plain, &found, error));
    if (found.token_size == 0 && options->token_size == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it has no header and no .idx file beside it, so give its `dtype`, such as "
                        "uint16 for GPT-2's tokens");
    if (found.token_size == 0) {
        FDL_TRY(check_width(options, plain, error));
        found.token_size = options->token_size;
    }
    const int64_t size = (int64_t)plain->size - found.offset;
    if (size % found.token_size != 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it ends within a token, so it is cut off%s%s",
                        options->dtype ? " or is not " : "", options->dtype ? options->dtype : "");
    index->count = FDL_MAX(size / found.token_size - 1, 0) / options->length;
    index->stride = options->length * found.token_size;
    index->first = (fdl_extent){found.offset, index->stride + found.token_size};
    return FDL_OK;
}

static const char *const endings[] = {".bin", ".npy", NULL};

/* Any file can be read as a flat file of tokens. So a pattern must not match other files that lie
 * beside the tokens, such as nanoGPT's input.txt and meta.pkl. */
static fdl_status choose_files(fdl_names *paths, bool by_pattern, fdl_error *error)
{
    FDL_TRY(fdl_megatron_choose_files(paths, error));
    const char *token_file = NULL, *other_file = NULL;
    for (int64_t i = paths->count - 1; by_pattern && i >= 0; i--) {
        const char *path = fdl_names_at(paths, i);
        *(fdl_path_has_ending(path, endings) ? &token_file : &other_file) = path;
    }
    if (!token_file || !other_file)
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_USAGE,
                    "the pattern takes in %s beside %s, and would read it as tokens; use a pattern "
                    "such as *.bin, or list the files",
                    fdl_url_shown(other_file).chars, fdl_url_shown(token_file).chars);
}

fdl_format fdl_tokens_format(const fdl_token_options *options)
{
    return (fdl_format){.endings = endings,
                        .records = "window of `length` tokens and one more",
                        .context = options,
                        .choose_files = choose_files,
                        .scan_with_sidecar = scan_tokens};
}
