/* The input is a JPEG and then a few bytes that choose a region, a spacing and some damage. If the
 * file gets an index, the region must equal libjpeg-turbo's; damaged, it must stay in bounds. */
#include <stdlib.h>

#include "core/base.h"
#include "image/codecs/decode.h"

typedef struct choices {
    uint8_t x, y, width, height, index_size, isa;
    uint8_t index_place[2], index_change, file_place[2], file_change;
} choices;

static fdl_rect region_of(const choices *chosen, const fdl_image_header *header)
{
    const int x = chosen->x % header->width, y = chosen->y % header->height;
    return (fdl_rect){x, y, 1 + chosen->width % (header->width - x),
                      1 + chosen->height % (header->height - y)};
}

/* With an empty index, through libjpeg-turbo. */
static fdl_status decode(fdl_decoder *decoder, fdl_bytes file, fdl_bytes index,
                         const choices *chosen, fdl_arena *scratch, fdl_view *view)
{
    fdl_image_header header;
    FDL_TRY(fdl_decode_header(decoder, file.data, file.size, scratch, &header, NULL));
    if (index.size == 0)
        return fdl_decode_region(decoder, 1, region_of(chosen, &header), view, NULL);
    fdl_seek_plan plan;
    FDL_TRY(fdl_decode_plan(decoder, index, file.size, region_of(chosen, &header), &plan, NULL));
    return fdl_decode_planned(decoder, &plan, false, view, NULL);
}

static fdl_bytes damaged(fdl_bytes sound, const uint8_t place[2], uint8_t change,
                         fdl_arena *scratch)
{
    uint8_t *copy = fdl_arena_copy(scratch, sound.data, sound.size);
    copy[(size_t)(place[0] << 8 | place[1]) % sound.size] ^= change;
    return (fdl_bytes){copy, sound.size};
}

static void check(fdl_decoder *decoder, fdl_bytes file, fdl_bytes index, const choices *chosen,
                  fdl_arena *scratch)
{
    fdl_view wanted, got;
    if (decode(decoder, file, (fdl_bytes){0}, chosen, scratch, &wanted) != FDL_OK ||
        decode(decoder, file, index, chosen, scratch, &got) != FDL_OK ||
        wanted.mirrored != got.mirrored)
        abort();
    for (int y = 0; y < wanted.height; y++) {
        if (memcmp(fdl_view_row(&wanted, y), fdl_view_row(&got, y), fdl_view_row_size(&got)) != 0)
            abort();
    }
    decode(decoder, damaged(file, chosen->file_place, chosen->file_change, scratch),
           damaged(index, chosen->index_place, chosen->index_change, scratch), chosen, scratch,
           &got);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(choices))
        return 0;
    const fdl_bytes file = {data, size - sizeof(choices)};
    const choices *chosen = (const choices *)(data + file.size);
    const fdl_isa isa = (fdl_isa)(chosen->isa % (fdl_cpu_isa() + 1));
    fdl_decoder *decoder = fdl_decoder_new(&(fdl_decode_options){3, 1, true, 1 << 20, isa});
    fdl_arena scratch = {0};
    fdl_bytes index;
    if (fdl_decode_index(decoder, file, 8 * (size_t)chosen->index_size, &scratch, &index, NULL) !=
        FDL_OK)
        abort();
    if (index.size > 0)
        check(decoder, file, index, chosen, &scratch);
    fdl_arena_free(&scratch);
    fdl_decoder_free(decoder);
    return 0;
}
