/* The source `tokens`, which cuts files of token ids into token windows of a fixed length. */
#include <inttypes.h>
#include <sys/mman.h>

#include "core/base.h"
#include "core/columns.h"
#include "core/error.h"
#include "core/prefetch.h"
#include "core/versions.h"
#include "formats/tokens.h"
#include "ops/sources/files/chunk.h"

enum {
    PREFETCHED_BYTES = 512, /* beyond this, the hardware prefetcher takes over */
};

static const char *const dtype_names[] = {"header", "uint8", "uint16", "uint32",
                                          "int32",  "int64", NULL};
static const int64_t dtype_sizes[] = {0, 1, 2, 4, 4, 8};

typedef struct tokens {
    fdl_file_source source;
    int64_t length, vocab_size;
    int dtype;
    bool map, trust_dtype;

    fdl_token_options options;
    fdl_format format;
    char **mappings; /* one for each file; NULL unless `map` is set */
} tokens;

/* Each function converts a token window to int32 and returns its largest token. Tokens are read as
 * unsigned, so a negative token counts as a very large token. */
#define DEFINE_WIDEN(type)                                                                   \
    FDL_VERSIONED uint64_t widen_##type(const void *window, int64_t length,                  \
                                        int32_t *restrict inputs, int32_t *restrict targets) \
    {                                                                                        \
        typedef __typeof__(type) __attribute__((aligned(1))) unaligned;                      \
        const unaligned *restrict stored = window;                                           \
        type max_token = stored[length];                                                     \
        for (int64_t i = 0; i < length; i++) {                                               \
            inputs[i] = (int32_t)stored[i];                                                  \
            targets[i] = (int32_t)stored[i + 1];                                             \
            max_token = FDL_MAX(max_token, stored[i]);                                       \
        }                                                                                    \
        return max_token;                                                                    \
    }
DEFINE_WIDEN(uint8_t)
DEFINE_WIDEN(uint16_t)
DEFINE_WIDEN(uint32_t)
DEFINE_WIDEN(uint64_t)

FDL_VERSIONED uint64_t widen(const void *window, int64_t length, int32_t *inputs, int32_t *targets,
                             int64_t token_size)
{
    return token_size == 1   ? widen_uint8_t(window, length, inputs, targets)
           : token_size == 2 ? widen_uint16_t(window, length, inputs, targets)
           : token_size == 4 ? widen_uint32_t(window, length, inputs, targets)
                             : widen_uint64_t(window, length, inputs, targets);
}
FDL_DEFINE_VERSIONS(uint64_t, widen,
                    (const void *window, int64_t length, int32_t *inputs, int32_t *targets,
                     int64_t token_size),
                    return widen(window, length, inputs, targets, token_size))

static inline fdl_status convert_window(const tokens *self, const fdl_chunk_record *window,
                                        int32_t *inputs, int32_t *targets, fdl_error *error)
{
    const fdl_index *index = &window->file->index;
    const uint64_t max_token = widen_versions[self->source.op->run->isa](
        window->bytes, self->length, inputs, targets, (int64_t)window->size - index->stride);
    if (max_token < (self->vocab_size > 0 ? (uint64_t)self->vocab_size : UINT64_C(1) << 31))
        return FDL_OK;
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the window at byte %" PRId64 " has the token %" PRIu64
                    ", which is beyond %s; is `dtype` right?",
                    fdl_index_at(index, window->number).offset, max_token,
                    self->vocab_size > 0 ? "vocab_size" : "int32");
}

static char *mapped_address(const tokens *self, const fdl_read_context *context)
{
    return self->mappings[context->file - context->files->files] + context->extent.offset;
}

static void prefetch_window(const void *state, int64_t record)
{
    const tokens *self = state;
    if (!self->mappings)
        return;
    const fdl_read_context context = fdl_file_source_locate(&self->source, record, NULL);
    fdl_prefetch_bytes(mapped_address(self, &context),
                       (size_t)FDL_MIN(context.extent.size, PREFETCHED_BYTES));
}

/* Writes directly into the batch, because the copy is the only work that a sample needs. */
static fdl_status read_window(const void *state, fdl_read_context *context, fdl_error *error)
{
    const tokens *self = state;
    char *stored = self->map && !context->bypass_cache
                       ? mapped_address(self, context)
                       : fdl_read_find_ready(context, context->extent);
    if (!stored)
        FDL_TRY(fdl_read_bytes(context, context->extent, &stored, error));

    fdl_sample *sample = context->sample;
    const int column = self->source.first_column;
    int32_t *inputs = fdl_sample_write(sample, column, NULL);
    int32_t *targets = fdl_sample_write(sample, column + 1, NULL);
    if (!inputs || !targets)
        return sample->failure;
    const fdl_chunk_record window = {context->file, context->number, stored,
                                     (size_t)context->extent.size};
    return convert_window(self, &window, inputs, targets, error);
}

static fdl_status convert_windows(const void *state, fdl_columns *chunk,
                                  const fdl_chunk_record *records, fdl_error *error)
{
    const tokens *self = state;
    const int column = self->source.first_column;
    int32_t *inputs = fdl_columns_write(chunk, column, NULL);
    int32_t *targets = fdl_columns_write(chunk, column + 1, NULL);
    if (!inputs || !targets)
        return chunk->sample->failure;
    for (int64_t row = 0; row < chunk->count; row++) {
        const int64_t first = row * self->length;
        if (convert_window(self, &records[row], inputs + first, targets + first, error) != FDL_OK)
            fdl_columns_fail(chunk, row, "%s", error->message);
    }
    return FDL_OK;
}

static fdl_status run_tokens_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    return fdl_file_source_parse_chunk(state, chunk, convert_windows, error);
}

static fdl_status map_file(const fdl_record_file *file, char **mapping, fdl_error *error)
{
    fdl_file plain;
    FDL_TRY(fdl_record_file_open(file, NULL, &plain, error));
    char *start = mmap(NULL, (size_t)file->size, PROT_READ, MAP_SHARED, plain.descriptor, 0);
    const fdl_status status = start == MAP_FAILED ? fdl_fail_errno(error, "map the file") : FDL_OK;
    *mapping = status == FDL_OK ? start : NULL;
    fdl_file_close(&plain);
    return status;
}

static fdl_status map_files(tokens *self, fdl_operator *op, fdl_error *error)
{
    const fdl_record_files *files = &self->source.files;
    self->mappings = fdl_arena_zeroed(&op->arena, (size_t)files->count, sizeof *self->mappings);
    if (!self->mappings)
        return fdl_fail_memory(error);
    for (int64_t i = 0; i < files->count; i++) {
        fdl_record_file *file = &files->files[i];
        /* A mapping stays valid if its file is replaced or deleted. The zero-byte read keeps a
         * descriptor open too, so that the file can still be hashed for a saved state. */
        fdl_status status = file->data_hash ? FDL_OK
                                            : fdl_record_files_read(files, file, (fdl_extent){0},
                                                                    NULL, NULL, error);
        if (status == FDL_OK && file->index.count > 0)
            status = map_file(file, &self->mappings[i], error);
        if (status != FDL_OK)
            return fdl_fail_within(error, status, "%s: ", file->path);
        file->is_mapped = self->mappings[i] && !fdl_record_file_is_copied(file);
    }
    return FDL_OK;
}

static void close_tokens(void *state)
{
    tokens *self = state;
    for (int64_t i = 0; self->mappings && i < self->source.files.count; i++) {
        if (self->mappings[i])
            munmap(self->mappings[i], (size_t)self->source.files.files[i].size);
    }
    fdl_file_source_close(&self->source);
}

static fdl_status open_tokens(void *state, fdl_operator *op, fdl_error *error)
{
    tokens *self = state;
    self->options =
        (fdl_token_options){self->length, self->dtype ? dtype_names[self->dtype] : NULL,
                            dtype_sizes[self->dtype], self->vocab_size, self->trust_dtype};
    self->format = fdl_tokens_format(&self->options);
    FDL_TRY(fdl_file_source_open(&self->source, &self->format, read_window, op, error));
    if (self->map) {
        FDL_TRY(map_files(self, op, error));
        op->as_source->read_ahead_size = 0;
        op->chunks.run = NULL;
    }
    fdl_column column = {"tokens", FDL_INT32, 1, {self->length}};
    FDL_TRY(fdl_file_source_declare(&self->source, &column, op, error));
    column.name = "targets";
    return fdl_file_source_declare(&self->source, &column, op, error);
}

const fdl_descriptor fdl_tokens_op = {
    .name = "tokens",
    .help = "Cuts files of token numbers into windows: flat files, Megatron's, llm.c's, or "
            "one-dimensional "
            "`.npy`. Columns: `tokens`, `targets` (the same, one further on) and `index`. A window "
            "never spans two files, and what is left of each is not used.",
    .kind = FDL_SOURCE,
    .params =
        (const fdl_param[]){
            {FDL_FILES_PARAM,
             .help = "The files, their folder, or the prefix of Megatron's .bin and .idx files."},
            {FDL_PARAM(tokens, length, INT), .required = true, .min = 1, .max = 1e8,
             .help = "The tokens in a window."},
            {FDL_PARAM(tokens, dtype, CHOICE), .fallback = "header", .choices = dtype_names,
             .help = "How a token is stored. A flat file with no .idx file beside it needs this."},
            {FDL_PARAM(tokens, vocab_size, INT), .min = 1, .max = 0x1p31,
             .help = "Makes a window with any token from this number on a bad sample."},
            {FDL_PARAM(tokens, map, BOOL), .fallback = "false",
             .help = "Whether to read straight from a mapping of the files. That saves a copy, "
                     "but a file that is then cut or lost ends the process with SIGBUS."},
            {FDL_PARAM(tokens, trust_dtype, BOOL), .fallback = "false", .not_in_state = true,
             .help = "Whether to read a flat file as `dtype` even if its first tokens look wider "
                     "or narrower than that."},
            {FDL_ALL_SPLITS_PARAM(fdl_file_source)},
            {0},
        },
    .state_size = sizeof(tokens),
    .open = open_tokens,
    .run = fdl_file_source_read,
    .run_chunk = run_tokens_chunk,
    .prefetch = prefetch_window,
    .close = close_tokens,
    .record_name = fdl_file_source_name,
};
