/* The parsers of files, each reached as a user reaches it. FUZZ_TARGET names one of them.
 *
 * Every checksum of Feedline's own formats is 0 here, so that damage gets past it to the code that
 * must not trust it either. The first input of each of those is therefore made here too. TFRecord's
 * checksums are constant as well, and seeds.py writes them so. */
#include <feedline/feedline.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base.h"
#include "core/text.h"
#include "io/paths.h"
#include "io/remote/url.h"
#include "support/folders.h"

#define SHARDS \
    "[shards: {path: dataset, on_error: skip}, dedup, sample: {count: 9, replacement: true}]"
#define TREE                                                                                   \
    "[mix: {count: 40, inputs: [[range: {count: 9}, shuffle, shuffle_buffer: {size: 3}], "     \
    "[range: {count: 7}, repeat: {count: 2}]]}, partition, shuffle_buffer: {size: 4}, batch: " \
    "{size: 3}]"
#define SOURCE(name, more) \
#name, "input", #name ": {path: input, on_error: skip" more "}", run_source

enum {
    MAX_STEPS = 12,
};

typedef struct target {
    const char *name, *file, *pipeline;
    void (*test)(const struct target *self, const char *data, size_t size);
    void (*make_first)(const struct target *self);
} target;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void put(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    require(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static fdl_iterator *open_text(const char *text, fdl_options options)
{
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_iterator *iterator = NULL;
    fdl_pipeline_parse(pipeline, text);
    options.size = sizeof options;
    options.workers = options.autotune ? 1 : FDL_INLINE;
    options.device = "host";
    fdl_iterator_open(pipeline, &options, &iterator, &(fdl_error){""});
    fdl_pipeline_free(pipeline);
    return iterator;
}

/* Closes the iterator, which may be NULL. */
static void take_steps(fdl_iterator *iterator, int count, const char *state_file)
{
    fdl_batch *batch = NULL;
    while (iterator && count-- > 0 &&
           fdl_iterator_next(iterator, &batch, &(fdl_error){""}) == FDL_OK)
        fdl_batch_release(batch);
    require(!state_file || fdl_iterator_save(iterator, NULL, state_file, NULL) == FDL_OK);
    fdl_iterator_close(iterator);
}

static void run(const target *self, const char *data, size_t size)
{
    take_steps(open_text(self->pipeline, (fdl_options){0}), MAX_STEPS, NULL);
}

/* Many sources have other code for a chunk of rows than for one, and for each instruction set. */
static void run_source(const target *self, const char *data, size_t size)
{
    static const char *const cpus[] = {"c", "avx2", "avx512"};
    setenv("FEEDLINE_CPU", cpus[size % FDL_LENGTH(cpus)], true);
    fdl_text pipeline;
    fdl_text_set(&pipeline, "[%s%s]", self->pipeline, size % 2 ? ", batch: {size: 20}" : "");
    take_steps(open_text(pipeline.chars, (fdl_options){0}), MAX_STEPS, NULL);
}

/* With no slash, no path leads out of the scratch folder or to a server. Steps may rightly take any
 * time, so it only opens. */
static void open_pipeline(const target *self, const char *data, size_t size)
{
    char *text = strndup(data, size);
    if (!strpbrk(text, "/\\") && !strstr(text, ".."))
        fdl_iterator_close(open_text(text, (fdl_options){.world = 1 + (int)(size % 2)}));
    free(text);
}

/* None of these asks a server. */
static void read_url(const target *self, const char *data, size_t size)
{
    char *text = strndup(data, size), *address = NULL;
    fdl_error shown;
    fdl_fail(&shown, FDL_OK, "%s", text);
    fdl_hide_secrets(&shown);
    if (fdl_path_is_url(text) && fdl_url_address(text, &address, NULL) == FDL_OK)
        free(fdl_url_join(text, "a b"));
    free(address);
    free(text);
}

static void make_state(const target *self)
{
    take_steps(open_text(self->pipeline, (fdl_options){0}), 2, self->file);
}

static void resume(const target *self, const char *data, size_t size)
{
    take_steps(open_text(self->pipeline, (fdl_options){.resume_file = self->file}), MAX_STEPS,
               NULL);
}

static void make_tuning(const target *self)
{
    fdl_iterator *iterator =
        open_text(self->pipeline, (fdl_options){.autotune = true, .autotune_file = self->file});
    take_steps(iterator, 1000, NULL);
}

static void load_tuning(const target *self, const char *data, size_t size)
{
    fdl_iterator_close(
        open_text(self->pipeline, (fdl_options){.autotune = true, .autotune_file = self->file}));
}

static void make_dataset(const target *self)
{
    const fdl_column columns[] = {
        {"label", FDL_INT64, .classes = (const char *const[]){"a", "b"}, .class_count = 2},
        {"name", FDL_TEXT},
        {"file", FDL_BYTES},
        {"words", FDL_TEXT, 1, {FDL_VARIES}},
        {"numbers", FDL_INT32, 2, {FDL_VARIES, 2}},
    };
    fdl_string strings[] = {{"one", 3}, {"", 0}, {"three", 5}};
    fdl_writer *writer = NULL;
    require(fdl_writer_open("dataset", columns, FDL_LENGTH(columns), NULL, &writer, NULL) ==
            FDL_OK);
    for (int64_t i = 0; i < 3; i++) {
        const fdl_tensor values[] = {
            {&(int64_t){i % 2}, FDL_INT64},
            {&strings[i], FDL_TEXT},
            {&strings[i], FDL_BYTES},
            {strings, FDL_TEXT, .ndim = 1, .shape = {i}},
            {(int32_t[]){1, 2, 3, 4}, FDL_INT32, .ndim = 2, .shape = {i, 2}},
        };
        fdl_writer_add(writer, values, NULL);
    }
    require(fdl_writer_commit(writer, NULL) == FDL_OK);
    fdl_writer_close(writer);
}

static void read_dataset(const target *self, const char *data, size_t size)
{
    run(self, data, size);
    fdl_dataset *dataset = NULL;
    if (fdl_dataset_open("dataset", &dataset, NULL) == FDL_OK)
        fdl_dataset_verify(dataset, 0, NULL);
    fdl_dataset_close(dataset);
}

static fdl_table *open_table(void)
{
    const fdl_table_options options = {sizeof options, FDL_INT32, .device = "host"};
    fdl_table *table = NULL;
    require(fdl_table_open(&options, &table, NULL) == FDL_OK);
    return table;
}

static fdl_status store_slice(void *file, fdl_table_slice slice, fdl_error *error)
{
    require(fwrite(slice.data, 1, slice.size, file) == slice.size);
    return FDL_OK;
}

static void make_export(const target *self)
{
    fdl_table *table = open_table();
    const fdl_tensor keys = {(int64_t[12]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -1}, FDL_INT64, .ndim = 1,
                             .shape = {12}};
    FILE *file = fopen(self->file, "we");
    require(file && fdl_table_insert_if_absent(table, &keys, NULL, NULL, NULL) == FDL_OK &&
            fdl_table_export(table, FDL_EXPORT_FULL, 200, store_slice, file, NULL, NULL) == FDL_OK);
    fclose(file);
    fdl_table_close(table);
}

static void import(const target *self, const char *data, size_t size)
{
    fdl_table *table = open_table();
    fdl_table_import(table, &(fdl_table_slice){data, size}, 1, &(fdl_error){""});
    fdl_table_close(table);
}

static const target targets[] = {
    {"pipeline", NULL, NULL, open_pipeline},
    {"url", NULL, NULL, read_url},
    {"state", "state", TREE, resume, make_state},
    {"tuning", "tuning", "[range: {count: 99}, delay: {wait_us: 9000}]", load_tuning, make_tuning},
    {"manifest", "dataset/manifest.json", SHARDS, read_dataset, make_dataset},
    {"shard", "dataset/shard-00000.mdb", SHARDS, read_dataset, make_dataset},
    {"export", "export", NULL, import, make_export},
    {"image", "images/a.png",
     "[image_folder: {path: images}, decode_image, center_crop: {size: 4}]", run},
    {"idx", "input", "[idx: {images: input}]", run},
    {SOURCE(webdataset, "")},
    {SOURCE(tfrecord, "")},
    {SOURCE(mindrecord, "")},
    {SOURCE(lmdb, ", bgr: true")},
    {SOURCE(npy, "")},
    {SOURCE(cifar, "")},
    {SOURCE(tokens, ", length: 3, dtype: uint16")},
    {SOURCE(csv, "")},
    {SOURCE(jsonl, "")},
    {SOURCE(text, "")},
};

static const target *chosen;
static char scratch[] = "/dev/shm/feedline-fuzz-XXXXXX";

static void remove_scratch(void)
{
    remove_tree(scratch);
}

static void keep_first(const char *corpus)
{
    static char bytes[1 << 16];
    FILE *file = fopen(chosen->file, "re");
    require(file);
    fdl_text path;
    fdl_text_set(&path, "%s/first", corpus);
    put(path.chars, bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
}

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Paths among the arguments must be absolute. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < FDL_LENGTH(targets); i++)
        chosen = strcmp(targets[i].name, name) == 0 ? &targets[i] : chosen;
    if (!chosen) {
        fputs("FUZZ_TARGET names no target of tests/fuzz/files.c\n", stderr);
        exit(EXIT_FAILURE);
    }
    char *corpus = getcwd(NULL, 0);
    require(corpus && mkdtemp(scratch) && chdir(scratch) == 0 && mkdir("images", 0777) == 0);
    atexit(remove_scratch);
    setenv("XDG_CACHE_HOME", "/dev/null", true); /* no index is kept */
    if (chosen->make_first) {
        chosen->make_first(chosen);
        keep_first(corpus);
    }
    free(corpus);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (chosen->file)
        put(chosen->file, data, size);
    chosen->test(chosen, (const char *)data, size);
    return 0;
}
