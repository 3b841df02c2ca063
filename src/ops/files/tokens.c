#include <inttypes.h>
#include <string.h>

#include "core/base.h"
#include "core/error.h"
#include "core/sample.h"
#include "io/records/npy.h"
#include "ops/files/source.h"

enum {
    LLMC_HEADER_SIZE = 1024,
    LLMC_UINT16 = 20240520,
    LLMC_UINT32 = 20240801,
};

static const char *const dtype_names[] = {"header", "uint8", "uint16", "uint32",
                                          "int32",  "int64", NULL};
static const int64_t dtype_sizes[] = {0, 1, 2, 4, 4, 8};

typedef struct tokens {
    fdl_file_source source;
    int64_t length, vocab_size;
    int dtype;

    fdl_format format;
} tokens;

/* Where a file's tokens lie. */
typedef struct layout {
    int64_t offset, token_size;
} layout;

static fdl_status read_npy_layout(const fdl_file *file, layout *found, fdl_error *error)
{
    fdl_npy npy;
    FDL_TRY(fdl_npy_read(file, &npy, error));
    if (!fdl_dtype_is_integer(npy.dtype) || npy.dtype == FDL_INT8 || npy.dtype == FDL_INT16 ||
        npy.big_endian || npy.ndim != 1)
        return fdl_fail(
            error, FDL_ERROR_DATA,
            "it holds %s, not one row of little-endian tokens; the source npy reads that",
            fdl_type_text(npy.dtype, FDL_MIN(npy.ndim, FDL_MAX_DIMS), npy.shape).text);
    *found = (layout){npy.offset, npy.element_size};
    return FDL_OK;
}

/* Leaves `found` as it is for a file with no header. */
static fdl_status read_header(const fdl_file *file, layout *found, fdl_error *error)
{
    uint32_t words[3] = {0};
    FDL_TRY(fdl_read_at(file->descriptor, 0, words, FDL_MIN(file->size, sizeof words), error));
    if (memcmp(words, FDL_NPY_MARK, sizeof FDL_NPY_MARK - 1) == 0)
        return read_npy_layout(file, found, error);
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

static fdl_status scan_tokens(const void *context, const fdl_file *file, fdl_index *index,
                              fdl_error *error)
{
    const tokens *self = context;
    const int64_t given = dtype_sizes[self->dtype];
    layout found = {0, given};
    FDL_TRY(read_header(file, &found, error));
    if (found.token_size == 0)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "it has no header, so give its `dtype`, such as uint16 for GPT-2's tokens");
    if (given > 0 && given != found.token_size)
        return fdl_fail(error, FDL_ERROR_USAGE,
                        "by its header a token has %" PRId64 " bytes, so it is not %s",
                        found.token_size, dtype_names[self->dtype]);
    const int64_t size = (int64_t)file->size - found.offset;
    if (size % found.token_size != 0)
        return fdl_fail(error, FDL_ERROR_DATA,
                        "it ends within a token, so it is cut off or is not %s",
                        dtype_names[self->dtype]);
    index->count = FDL_MAX(size / found.token_size - 1, 0) / self->length;
    index->stride = self->length * found.token_size;
    index->first = (fdl_extent){found.offset, index->stride + found.token_size};
    return FDL_OK;
}

/* Each returns the greatest token. A negative one counts as a huge one. */
#define DEFINE_WIDEN(type)                                                                       \
    static uint64_t widen_##type(const void *restrict from, int32_t *restrict to, int64_t count) \
    {                                                                                            \
        type most = 0;                                                                           \
        for (int64_t i = 0; i < count; i++) {                                                    \
            to[i] = (int32_t)((const type *)from)[i];                                            \
            most = FDL_MAX(most, ((const type *)from)[i]);                                       \
        }                                                                                        \
        return most;                                                                             \
    }
DEFINE_WIDEN(uint8_t)
DEFINE_WIDEN(uint16_t)
DEFINE_WIDEN(uint32_t)
DEFINE_WIDEN(uint64_t)

static uint64_t widen(const char *from, int64_t size, int32_t *to, int64_t count)
{
    return size == 1   ? widen_uint8_t(from, to, count)
           : size == 2 ? widen_uint16_t(from, to, count)
           : size == 4 ? widen_uint32_t(from, to, count)
                       : widen_uint64_t(from, to, count);
}

/* It writes straight into the batch, since copying is all that there is to do. */
static fdl_status run_tokens(void *state, fdl_sample *sample, fdl_error *error)
{
    tokens *self = state;
    fdl_file_source *source = &self->source;
    fdl_reading reading = fdl_file_source_locate(source, sample->ticket.record, &sample->scratch);
    reading.stopped = sample->stopped;
    char *stored = NULL;
    const int64_t before = fdl_readahead_before(&source->readahead, sample->ticket.record);
    FDL_TRY(fdl_reading_fetch(&reading, reading.extent, &stored, error));
    fdl_readahead_after(&source->readahead, before, reading.size_read);

    int32_t *inputs = fdl_sample_write(sample, source->first_column, NULL);
    int32_t *targets = fdl_sample_write(sample, source->first_column + 1, NULL);
    if (!inputs || !targets)
        return sample->failure;
    const int64_t size = reading.extent.size - reading.file->index.stride;
    const uint64_t first = widen(stored, size, inputs, 1);
    const uint64_t rest = widen(stored + size, size, targets, self->length);
    memcpy(inputs + 1, targets, (size_t)(self->length - 1) * sizeof *inputs);
    const uint64_t most = FDL_MAX(first, rest);
    if (most < (self->vocab_size > 0 ? (uint64_t)self->vocab_size : UINT64_C(1) << 31))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the window at byte %" PRId64 " has the token %" PRIu64
                    ", which is beyond %s; is `dtype` right?",
                    reading.extent.offset, most, self->vocab_size > 0 ? "vocab_size" : "int32");
}

static fdl_status open_tokens(void *state, fdl_operator *op, fdl_error *error)
{
    tokens *self = state;
    static const char *const endings[] = {".bin", ".npy", NULL};
    self->format = (fdl_format){.endings = endings, .scan = scan_tokens, .context = self};
    FDL_TRY(fdl_file_source_open(&self->source, &self->format, NULL, op, error));
    fdl_column column = {"tokens", FDL_INT32, 1, {self->length}};
    FDL_TRY(fdl_file_source_declare(&self->source, &column, op, error));
    column.name = "targets";
    return fdl_file_source_declare(&self->source, &column, op, error);
}

const fdl_descriptor fdl_tokens_op = {
    .name = "tokens",
    .help = "Cuts files of token numbers into windows: flat files, llm.c's, or one-dimensional "
            "`.npy`. Columns: `tokens`, `targets` (the same, one further on) and `index`. A window "
            "never spans two files, and what is left of each is not used.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM, .help = "The files, or their folder."},
            {FDL_PARAM(tokens, length, INT), .required = true, .min = 1, .max = 1e8,
             .help = "The tokens in a window."},
            {FDL_PARAM(tokens, dtype, CHOICE), .fallback = "header", .choices = dtype_names,
             .help = "How a token is stored. A flat file does not say, so it needs this."},
            {FDL_PARAM(tokens, vocab_size, INT), .min = 1, .max = 0x1p31,
             .help = "Makes a window with any token from this number on a bad sample."},
            {0},
        },
    .state_size = sizeof(tokens),
    .open = open_tokens,
    .run = run_tokens,
    .close = fdl_file_source_close,
    .record_name = fdl_file_source_name,
};
