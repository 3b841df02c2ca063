#include "image/codecs/jpeg_source.h"

#include "core/base.h"

static void do_nothing(j_decompress_ptr info)
{
}

static boolean supply_end_marker(j_decompress_ptr info)
{
    static const JOCTET marker[] = {0xff, JPEG_EOI};
    ((fdl_jpeg_source *)info->src)->ran_out = true;
    info->src->next_input_byte = marker;
    info->src->bytes_in_buffer = sizeof marker;
    return TRUE;
}

static fdl_bytes take(struct jpeg_source_mgr *manager, size_t size)
{
    const fdl_bytes taken = {manager->next_input_byte, FDL_MIN(size, manager->bytes_in_buffer)};
    manager->next_input_byte += taken.size;
    manager->bytes_in_buffer -= taken.size;
    return taken;
}

static void skip(j_decompress_ptr info, long size)
{
    if (size > 0)
        take(info->src, (size_t)size);
}

/* An interrupted copy often leaves a file of the full size that ends in zeros, and zeros are valid
 * Huffman codes. So trailing zeros are dropped. A zero after 0xff stays, because it shows that the
 * 0xff is data. */
static size_t size_without_zero_tail(fdl_bytes file)
{
    size_t size = file.size;
    while (size > 1 && file.data[size - 1] == 0 && file.data[size - 2] != 0xff)
        size--;
    return size;
}

struct jpeg_source_mgr *fdl_jpeg_source_start(fdl_jpeg_source *source, fdl_bytes file)
{
    source->ran_out = false;
    source->manager = (struct jpeg_source_mgr){
        .next_input_byte = file.data,
        .bytes_in_buffer = size_without_zero_tail(file),
        .init_source = do_nothing,
        .fill_input_buffer = supply_end_marker,
        .skip_input_data = skip,
        .resync_to_restart = jpeg_resync_to_restart,
        .term_source = do_nothing,
    };
    return &source->manager;
}

fdl_bytes fdl_jpeg_source_segment(j_decompress_ptr info)
{
    const fdl_bytes field = take(info->src, 2);
    const size_t length = field.size == 2 ? (size_t)field.data[0] << 8 | field.data[1] : 0;
    return take(info->src, FDL_MAX(length, 2) - 2); /* the length counts itself */
}

/* Whether `code`, after a 0xff, leaves a scan going: a data byte, padding, or a restart marker. */
static bool continues_scan(int code)
{
    return code == 0 || code == 0xff || (code >= JPEG_RST0 && code <= JPEG_RST0 + 7);
}

/* The search starts inside the scan. So it cannot be misled by a thumbnail before the scan, nor by
 * another picture or other bytes after it. */
fdl_jpeg_rest fdl_jpeg_source_rest(j_decompress_ptr info)
{
    if (((fdl_jpeg_source *)info->src)->ran_out)
        return (fdl_jpeg_rest){0};
    const uint8_t *next = info->src->next_input_byte, *end = next + info->src->bytes_in_buffer;
    int code = info->unread_marker;
    while (continues_scan(code)) {
        next = memchr(next, 0xff, (size_t)(end - next));
        if (!next || ++next == end)
            return (fdl_jpeg_rest){.size = info->src->bytes_in_buffer};
        code = *next;
    }
    return (fdl_jpeg_rest){(size_t)(next - info->src->next_input_byte), code == JPEG_EOI};
}
