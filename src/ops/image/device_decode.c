#include "ops/image/device_decode.h"

#include "core/error.h"
#include "device/image/coded.h"
#include "ops/image/kept_indexes.h"
#include "ops/image/seek_index.h"

/* What the host needs once the verdict is in. It follows the coded bytes of a recipe. */
typedef struct coded_note {
    fdl_ticket ticket;
    fdl_size size;   /* of the whole picture */
    fdl_rect region; /* that the decoder would have decoded */
    bool is_unchecked;
    /* These are for a JPEG that came without an index. */
    XXH128_hash_t key;
    const fdl_recipe *earlier; /* see the sample's `unchecked` */
} coded_note;

static size_t note_offset(size_t coded_size)
{
    return FDL_ROUND_UP(coded_size, _Alignof(coded_note));
}

static coded_note *note_of(const fdl_recipe *coded)
{
    return (coded_note *)(coded->pixels + note_offset(coded->coded_size));
}

/* For a file whose sample has already left the decoder. */
static void count(const fdl_operator *decoder, int counter)
{
    decoder->run->operators[decoder->id].report.counters[counter].value++;
}

/* The caller fills in the coded bytes. NULL when out of memory. */
static fdl_recipe *start_coded(fdl_sample *sample, fdl_chain *chain, size_t coded_size)
{
    fdl_recipe *recipe = chain->recipe = fdl_recipe_start(
        sample, chain->size, chain->region, note_offset(coded_size) + sizeof(coded_note));
    if (!recipe)
        return NULL;
    recipe->coded_size = coded_size;
    recipe->decoder = sample->op;
    *note_of(recipe) = (coded_note){sample->ticket, chain->size, chain->region};
    return recipe;
}

/* One file on its way to the device. */
typedef struct sending {
    fdl_sample *sample;
    fdl_decoder *decoder;
    fdl_orientation orientation;
    fdl_chain *chain;
} sending;

/* Returns a reference to the buffer that holds the stream from now on, or NULL when out of memory.
 * A file that was read into an upload block stays there. Of any other, the needed bytes are copied.
 */
static void *keep_stream(fdl_sample *sample, fdl_coded *coded)
{
    const bool pins = sample->op->planned.pins_files;
    void *buffer = pins ? fdl_block_writer_find(&sample->pinned, coded->stream.data) : NULL;
    if (buffer)
        return fdl_buffer_retain(buffer);
    const size_t size = fdl_coded_copy_size(coded);
    uint8_t *copy = pins && size > 0 ? fdl_block_writer_take(&sample->pinned, size) : NULL;
    if (copy)
        buffer = fdl_buffer_retain(sample->pinned.block);
    else
        copy = buffer = fdl_buffer_new(sample->pool, size);
    if (copy)
        fdl_coded_copy_stream(coded, copy);
    return buffer;
}

static fdl_status finish_coded(fdl_sample *sample, fdl_recipe *recipe, fdl_error *error)
{
    fdl_coded *coded = (fdl_coded *)recipe->pixels;
    void *buffer = keep_stream(sample, coded);
    if (!buffer)
        return fdl_fail_memory(error);
    fdl_recipe_hold_stream(recipe, buffer, coded->stream.size);
    return FDL_OK;
}

/* If `place` is on the device, `file` is only the header. */
static fdl_status send_segments(const sending *self, fdl_bytes file, fdl_resident_file place,
                                fdl_bytes index, fdl_error *error)
{
    fdl_seek_plan plan;
    fdl_sample_count(self->sample, FDL_COUNT_BY_INDEX);
    FDL_TRY(fdl_decode_plan(self->decoder, index, place.size, self->chain->region, &plan, error));
    fdl_recipe *recipe = start_coded(self->sample, self->chain, fdl_coded_size(&plan));
    if (!recipe)
        return fdl_fail_memory(error);
    recipe->resident = place.resident;
    fdl_coded_write(&plan, self->orientation, place.resident ? NULL : file.data, recipe->pixels);
    return place.resident ? FDL_OK : finish_coded(self->sample, recipe, error);
}

static fdl_status send_unchecked(const sending *self, const fdl_kept *kept, fdl_error *error)
{
    const fdl_jpeg_frame *frame = fdl_decode_frame(self->decoder);
    fdl_recipe *recipe = start_coded(self->sample, self->chain, sizeof(fdl_coded));
    if (!recipe)
        return fdl_fail_memory(error);
    fdl_coded_write_whole(frame, self->orientation, fdl_seek_index_spacing(frame, kept->file.size),
                          kept->file, recipe->pixels);
    FDL_TRY(finish_coded(self->sample, recipe, error));
    note_of(recipe)->is_unchecked = true;
    note_of(recipe)->key = kept->key;
    note_of(recipe)->earlier = self->sample->unchecked;
    self->sample->unchecked = recipe;
    return FDL_OK;
}

static fdl_status find_kept(const sending *self, fdl_bytes file, fdl_kept *kept, fdl_error *error)
{
    const fdl_operator *op = self->sample->op;
    FDL_TRY(fdl_kept_find(op->run->kept_indexes, self->decoder, file, &self->sample->scratch, kept,
                          error));
    if (kept->recoded)
        fdl_sample_count(self->sample, FDL_COUNT_RECODED);
    if (kept->state == FDL_INDEX_KNOWN)
        fdl_sample_count(self->sample, FDL_COUNT_FOUND);
    return FDL_OK;
}

static fdl_status build_on_cpu(const sending *self, fdl_kept *kept, fdl_error *error)
{
    return fdl_kept_build(self->sample->op->run->kept_indexes, self->decoder,
                          &self->sample->scratch, kept, error);
}

static fdl_status send_without_index(const sending *self, fdl_bytes file, fdl_error *error)
{
    fdl_kept kept;
    FDL_TRY(find_kept(self, file, &kept, error));
    if (self->sample->op->as_image->planned.checks_first)
        FDL_TRY(build_on_cpu(self, &kept, error));
    if (kept.state == FDL_INDEX_UNKNOWN)
        return send_unchecked(self, &kept, error);
    if (kept.state == FDL_NO_INDEX)
        return FDL_OK;
    const fdl_status status = send_segments(
        self, kept.file, (fdl_resident_file){NULL, kept.file.size}, kept.index, error);
    return status == FDL_ERROR_DATA ? FDL_OK : status; /* a kept index never makes a file bad */
}

/* An index that came with its file is sound if the CPU builds the same one. That costs more than
 * decoding by the index, so it pays only if the outcome can be kept. */
static fdl_status check_index(const sending *self, fdl_bytes file, fdl_bytes index, bool *is_sound,
                              fdl_error *error)
{
    fdl_kept kept = {FDL_NO_INDEX};
    if (fdl_decode_frame(self->decoder))
        FDL_TRY(find_kept(self, file, &kept, error));
    if (kept.state == FDL_INDEX_UNKNOWN &&
        fdl_disk_map_has_space(self->sample->op->run->kept_indexes, kept.key, index.size))
        FDL_TRY(build_on_cpu(self, &kept, error));
    *is_sound = kept.state == FDL_INDEX_KNOWN && kept.index.size == index.size &&
                memcmp(kept.index.data, index.data, index.size) == 0;
    return FDL_OK;
}

static fdl_status send_with_index(const sending *self, const fdl_tensor *value, fdl_error *error)
{
    const fdl_bytes file = fdl_file_part(value, FDL_FILE),
                    index = fdl_file_part(value, FDL_SEEK_INDEX),
                    sidecar = fdl_file_part(value, FDL_RESIDENT_FILE);
    fdl_resident_file place = {NULL, file.size};
    bool is_sound = true;
    if (sidecar.size > 0)
        memcpy(&place, sidecar.data, sizeof place);
    else if (self->sample->op->as_image->planned.checks_first)
        FDL_TRY(check_index(self, file, index, &is_sound, error));
    return is_sound ? send_segments(self, file, place, index, error) : FDL_OK;
}

fdl_status fdl_device_decode_start(fdl_sample *sample, const fdl_tensor *value,
                                   fdl_decoder *decoder, fdl_orientation orientation,
                                   fdl_chain *chain, fdl_error *error)
{
    const sending self = {sample, decoder, orientation, chain};
    const fdl_bytes file = fdl_file_part(value, FDL_FILE);
    FDL_TRY(fdl_file_part(value, FDL_SEEK_INDEX).size > 0 ? send_with_index(&self, value, error)
                                                          : send_without_index(&self, file, error));
    if (!chain->recipe && fdl_decode_is_jpeg(file))
        fdl_sample_count(sample, FDL_COUNT_ON_HOST);
    return FDL_OK;
}

bool fdl_device_decode_is_unchecked(const fdl_recipe *recipe)
{
    return recipe->coded_size > 0 && note_of(recipe)->is_unchecked;
}

void fdl_device_decode_keep_index(const fdl_recipe *coded, fdl_bytes index)
{
    note_of(coded)->is_unchecked = false;
    count(coded->decoder, FDL_COUNT_INDEXED);
    fdl_disk_map_put(coded->decoder->run->kept_indexes, note_of(coded)->key, index.data,
                     index.size);
}

/* The device gives up on some sound files, such as very flat pictures. So the CPU tries to index
 * the file too. Whatever it finds spares the device this file's indexing in later epochs. */
static fdl_status decode_with(fdl_decoder *decoder, const fdl_recipe *coded, fdl_arena *scratch,
                              fdl_view *view, fdl_error *error)
{
    fdl_disk_map *map = coded->decoder->run->kept_indexes;
    fdl_kept kept = {FDL_INDEX_UNKNOWN, fdl_coded_file(coded), .key = note_of(coded)->key};
    FDL_TRY(fdl_decode_header(decoder, kept.file.data, kept.file.size, scratch,
                              &(fdl_image_header){0}, error));
    if (fdl_disk_map_has_space(map, kept.key, 0))
        FDL_TRY(fdl_kept_build(map, decoder, scratch, &kept, error));
    return fdl_decode_region(decoder, 1, note_of(coded)->region, view, error);
}

fdl_status fdl_device_decode_on_host(const fdl_recipe *coded, fdl_pool *pool, fdl_recipe **decoded,
                                     fdl_error *error)
{
    const fdl_operator *op = coded->decoder;
    fdl_decoder *decoder = fdl_decoder_new(op->as_image->decode_options);
    if (!decoder)
        return fdl_fail_memory(error);
    const coded_note *note = note_of(coded);
    fdl_arena scratch = {0};
    fdl_view view;
    fdl_status status = decode_with(decoder, coded, &scratch, &view, error);
    if (decoded)
        count(op, FDL_COUNT_ON_HOST);
    if (status == FDL_OK && decoded &&
        !(*decoded = fdl_recipe_new_from(pool, op->run->isa, note->size, note->region, &view)))
        status = fdl_fail_memory(error);
    fdl_arena_free(&scratch);
    fdl_decoder_free(decoder);
    return status;
}

fdl_late_fault fdl_late_fault_of(const fdl_recipe *coded, fdl_status status, const fdl_error *error)
{
    return (fdl_late_fault){coded->decoder, note_of(coded)->ticket, status, *error};
}

void fdl_late_fault_check(const fdl_recipe *recipe, fdl_late_fault *first)
{
    if (!fdl_device_decode_is_unchecked(recipe) ||
        (first->decoder && first->decoder->id <= recipe->decoder->id))
        return;
    fdl_error error;
    const fdl_status status = fdl_device_decode_on_host(recipe, NULL, NULL, &error);
    if (status != FDL_OK)
        *first = fdl_late_fault_of(recipe, status, &error);
}

void fdl_late_fault_blame(const fdl_late_fault *fault, fdl_sample *sample, fdl_error *error)
{
    sample->op = &fault->decoder->run->operators[fault->decoder->id];
    sample->ticket = fault->ticket;
    *error = fault->error;
}

fdl_status fdl_late_fault_take_over(fdl_sample *sample, fdl_status status, fdl_error *error)
{
    fdl_late_fault fault = {.status = status};
    for (; sample->unchecked; sample->unchecked = note_of(sample->unchecked)->earlier)
        fdl_late_fault_check(sample->unchecked, &fault);
    if (fault.decoder)
        fdl_late_fault_blame(&fault, sample, error);
    return fault.status;
}
