/* libjpeg-turbo alone on every core, decoding from memory the very crops that the
 * photos pipeline draws, and doing nothing with them.
 *
 *     decode_floor FOLDER SECONDS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "api/bind.h"
#include "core/clock.h"
#include "engine/plan/planner.h"
#include "io/file.h"
#include "ops/image/describe.h"

enum {
    CROP_OPERATOR = 3,
    ROWS_AT_ONCE = 16,
};

static fdl_plan plan = {.run.world = 1};
static int64_t count;
static fdl_string *files;
static int64_t deadline;
static atomic_int_fast64_t drawn, decoded;

static void require(fdl_status status, const fdl_error *error)
{
    if (status == FDL_OK)
        return;
    fprintf(stderr, "%s\n", error->message);
    exit(EXIT_FAILURE);
}

static void load(const char *folder)
{
    fdl_error error;
    fdl_pipeline *pipeline = fdl_pipeline_new();
    fdl_pipeline_parse(pipeline, "[image_folder: {path: $data}, shuffle, decode_image,"
                                 " random_resized_crop: {size: 224}]");
    fdl_pipeline_define(pipeline, "data", folder);
    require(fdl_bind(pipeline, &plan, &error), &error);
    require(fdl_plan_make(&plan, &error), &error);
    fdl_pipeline_free(pipeline);

    count = plan.run.operators[0].length;
    files = fdl_arena_zeroed(&plan.arena, (size_t)count, sizeof *files);
    for (int64_t record = 0; record < count; record++) {
        fdl_file file;
        require(fdl_file_open(&file, fdl_plan_record_name(&plan, &(fdl_ticket){.record = record}),
                              &error),
                &error);
        char *bytes = fdl_arena_alloc(&plan.arena, file.size);
        require(fdl_file_read(&file, bytes, file.size, &error), &error);
        files[record] = (fdl_string){bytes, file.size};
        fdl_file_close(&file);
    }
}

/* The region that the crop operator needs of a photo of this size. */
static fdl_rect draw_crop(const fdl_ticket *ticket, fdl_size size, fdl_arena *scratch)
{
    const fdl_operator *op = &plan.run.operators[CROP_OPERATOR];
    fdl_random random = fdl_operator_random(op, ticket);
    fdl_program program = {scratch, size};
    fdl_error error;
    fdl_arena_reset(scratch);
    require(op->as_image->append(op->state, &random, &program, &error), &error);
    return fdl_program_find_regions(&program, fdl_whole(program.size));
}

static void decode_crop(struct jpeg_decompress_struct *jpeg, const fdl_ticket *ticket,
                        fdl_arena *scratch)
{
    const fdl_string *file = &files[ticket->record];
    jpeg_mem_src(jpeg, (const unsigned char *)file->data, file->size);
    jpeg_read_header(jpeg, TRUE);
    const fdl_size size = {(int)jpeg->image_width, (int)jpeg->image_height};
    const fdl_rect crop = draw_crop(ticket, size, scratch);

    jpeg_start_decompress(jpeg);
    JDIMENSION x = (JDIMENSION)crop.x, width = (JDIMENSION)crop.width;
    jpeg_crop_scanline(jpeg, &x, &width);
    JSAMPARRAY rows = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE,
                                              width * jpeg->output_components, ROWS_AT_ONCE);
    jpeg_skip_scanlines(jpeg, (JDIMENSION)crop.y);
    for (int left = crop.height; left > 0;)
        left -= (int)jpeg_read_scanlines(jpeg, rows, left < ROWS_AT_ONCE ? left : ROWS_AT_ONCE);
    jpeg_abort_decompress(jpeg);
}

static void *work(void *unused)
{
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&jpeg);
    fdl_resolver *resolver = fdl_resolver_new(plan.task_lists, 0, plan.run.operator_count);
    fdl_arena scratch = {0};
    while (fdl_now() < deadline) {
        const int64_t number = drawn++;
        fdl_lookup lookup = {number / count, number % count};
        fdl_error error;
        require(fdl_resolve_position(resolver, fdl_plan_root(&plan), &lookup, &error), &error);
        decode_crop(&jpeg, &resolver->tickets[0], &scratch);
        decoded++;
    }
    fdl_arena_free(&scratch);
    fdl_resolver_free(resolver);
    jpeg_destroy_decompress(&jpeg);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: decode_floor FOLDER SECONDS\n");
        return 2;
    }
    load(argv[1]);
    const int cores = fdl_cpu_share(1);
    pthread_t *threads = fdl_arena_zeroed(&plan.arena, (size_t)cores, sizeof *threads);
    const int64_t start = fdl_now();
    deadline = start + (int64_t)(atof(argv[2]) * FDL_SECOND);
    for (int i = 0; i < cores; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < cores; i++)
        pthread_join(threads[i], NULL);
    printf("{\"samples_per_second\": %.1f}\n",
           (double)decoded * FDL_SECOND / (double)(fdl_now() - start));
    return 0;
}
