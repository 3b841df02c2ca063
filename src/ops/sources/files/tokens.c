/* The source `tokens`, which cuts files of token ids into token windows of a fixed length. */
#include <inttypes.h>
#include <string.h>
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
    WINDOWS_AHEAD = 8,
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
    int64_t token_size; /* of the kept windows; 0 if none can be kept */
    char **mappings;    /* one for each file; NULL unless `map` is set */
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

static fdl_status refuse_window(const tokens *self, int64_t record, uint64_t max_token,
                                fdl_error *error)
{
    return fdl_fail(error, FDL_ERROR_DATA,
                    "the window at byte %" PRId64 " has the token %" PRIu64
                    ", which is beyond %s; is `dtype` right?",
                    fdl_file_source_locate(&self->source, record, NULL).extent.offset, max_token,
                    self->vocab_size > 0 ? "vocab_size" : "int32");
}

/* A window as its file stores it. */
typedef struct window {
    const char *bytes;
    int64_t token_size;
} window;

static int64_t token_size_of(const fdl_record_file *file)
{
    return file->index.first.size - file->index.stride;
}

static inline fdl_status convert_window(const tokens *self, int64_t record, window stored,
                                        int32_t *inputs, int32_t *targets, fdl_error *error)
{
    const uint64_t max_token = widen_versions[self->source.op->run->isa](
        stored.bytes, self->length, inputs, targets, stored.token_size);
    if (max_token < (self->vocab_size > 0 ? (uint64_t)self->vocab_size : UINT64_C(1) << 31))
        return FDL_OK;
    return refuse_window(self, record, max_token, error);
}

/* Finds a window among the kept rows, or in a mapping if `kept` is NULL. */
static inline window find_window(const tokens *self, const char *kept, int64_t record)
{
    if (kept)
        return (window){kept + record * self->source.kept.layout.row_size, self->token_size};
    const fdl_record_files *files = &self->source.files;
    int64_t number = 0;
    const fdl_record_file *file = fdl_record_files_locate(files, record, &number);
    return (window){self->mappings[file - files->files] + fdl_index_at(&file->index, number).offset,
                    token_size_of(file)};
}

static inline void prefetch_stored(const tokens *self, window stored)
{
    fdl_prefetch_bytes(stored.bytes,
                       (size_t)FDL_MIN((self->length + 1) * stored.token_size, PREFETCHED_BYTES));
}

static void prefetch_window(const void *state, int64_t record)
{
    const tokens *self = state;
    const fdl_kept_rows *kept = &self->source.kept;
    if (self->map || fdl_kept_rows_are_loaded(kept))
        prefetch_stored(self, find_window(self, kept->memory, record));
}

/* Writes directly into the batch, because the copy is the only work that a sample needs. */
static fdl_status write_sample(const tokens *self, window stored, fdl_sample *sample,
                               fdl_error *error)
{
    int32_t *inputs = fdl_sample_write(sample, self->source.first_column, NULL);
    int32_t *targets = fdl_sample_write(sample, self->source.first_column + 1, NULL);
    if (!inputs || !targets)
        return sample->failure;
    return convert_window(self, sample->ticket.record, stored, inputs, targets, error);
}

static fdl_status read_window(const void *state, fdl_read_context *context, fdl_error *error)
{
    const tokens *self = state;
    fdl_sample *sample = context->sample;
    if (self->map && !context->bypass_cache)
        return write_sample(self, find_window(self, NULL, sample->ticket.record), sample, error);
    char *stored = fdl_read_find_ready(context, context->extent);
    if (!stored)
        FDL_TRY(fdl_read_bytes(context, context->extent, &stored, error));
    return write_sample(self, (window){stored, token_size_of(context->file)}, sample, error);
}

static fdl_status run_tokens(void *state, fdl_sample *sample, fdl_error *error)
{
    tokens *self = state;
    const int64_t record = sample->ticket.record;
    const char *kept = fdl_kept_rows_get(&self->source.kept, &record, 1);
    return kept ? write_sample(self, find_window(self, kept, record), sample, error)
                : fdl_file_source_read(self, sample, error);
}

/* The windows are `records` if those were read, and else they are where find_window() looks. */
static inline fdl_status write_chunk(const tokens *self, fdl_columns *chunk,
                                     const fdl_chunk_record *records, const char *kept,
                                     fdl_error *error)
{
    int32_t *inputs = fdl_columns_write(chunk, self->source.first_column, NULL);
    int32_t *targets = fdl_columns_write(chunk, self->source.first_column + 1, NULL);
    if (!inputs || !targets)
        return chunk->sample->failure;
    const int64_t *indices = chunk->indices;
    for (int64_t row = 0, ahead = 0; row < chunk->count; row++) {
        for (; !records && ahead < FDL_MIN(row + WINDOWS_AHEAD, chunk->count); ahead++)
            prefetch_stored(self, find_window(self, kept, indices[ahead]));
        const window stored = records
                                  ? (window){records[row].bytes, token_size_of(records[row].file)}
                                  : find_window(self, kept, indices[row]);
        const int64_t at = row * self->length;
        if (convert_window(self, indices[row], stored, inputs + at, targets + at, error) != FDL_OK)
            fdl_columns_fail(chunk, row, "%s", error->message);
    }
    return FDL_OK;
}

static fdl_status write_records(const void *state, fdl_columns *chunk,
                                const fdl_chunk_record *records, fdl_error *error)
{
    return write_chunk(state, chunk, records, NULL, error);
}

static fdl_status run_tokens_chunk(void *state, fdl_columns *chunk, fdl_error *error)
{
    tokens *self = state;
    const char *kept = fdl_kept_rows_get(&self->source.kept, chunk->indices, chunk->count);
    return kept || self->map
               ? write_chunk(self, chunk, NULL, kept, error)
               : fdl_file_source_parse_chunk(&self->source, chunk, write_records, error);
}

static fdl_status load_windows(const void *state, fdl_read_context *context, int64_t first,
                               int64_t count, char *rows)
{
    const int64_t size = ((const tokens *)state)->source.kept.layout.row_size;
    char **stored = NULL;
    FDL_TRY(fdl_read_record_range(context, first, count, &stored, NULL));
    for (int64_t i = 0; i < count; i++)
        memcpy(rows + (first + i) * size, stored[i], (size_t)size);
    return FDL_OK;
}

static int64_t common_token_size(const fdl_record_files *files)
{
    for (int64_t i = 1; i < files->count; i++) {
        if (token_size_of(&files->files[i]) != token_size_of(files->files))
            return 0;
    }
    return token_size_of(files->files);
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
    const fdl_record_files *files = &self->source.files;
    self->options =
        (fdl_token_options){self->length, self->dtype ? dtype_names[self->dtype] : NULL,
                            dtype_sizes[self->dtype], self->vocab_size, self->trust_dtype};
    self->format = fdl_tokens_format(&self->options);
    FDL_TRY(fdl_file_source_open(&self->source, &self->format, read_window, op, error));
    if (self->map) {
        FDL_TRY(map_files(self, op, error));
        op->as_source->read_ahead_size = 0;
    }
    if (self->map && files->client) /* a bad window is then read again from the server */
        op->chunks.run = NULL;
    self->token_size = self->map ? 0 : common_token_size(files);
    const fdl_row_layout layout = {load_windows, (self->length + 1) * self->token_size};
    FDL_TRY(fdl_kept_rows_open(&self->source.kept, files, layout, op, error));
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
            {FDL_KEEP_RECORDS_PARAM("Shuffled windows", "")},
            {0},
        },
    .state_size = sizeof(tokens),
    .open = open_tokens,
    .run = run_tokens,
    .run_chunk = run_tokens_chunk,
    .prefetch = prefetch_window,
    .close = close_tokens,
    .record_name = fdl_file_source_name,
};
