#include "image/codecs/jpeg_memory.h"

#include <jerror.h>
#include <string.h>

#include "core/base.h"

/* libjpeg leaves this type to the manager. It holds a multi-scan image's coefficients. */
struct jvirt_barray_control {
    JBLOCKARRAY rows;
    JDIMENSION height;
};

static void *allocate(j_common_ptr common, int pool, size_t size)
{
    /* Every pool lasts as long as the image. */
    void *memory = fdl_arena_alloc(((fdl_jpeg_memory *)common->mem)->arena, size);
    if (!memory)
        ERREXIT1(common, JERR_OUT_OF_MEMORY, 0);
    return memory;
}

static JSAMPARRAY allocate_samples(j_common_ptr common, int pool, JDIMENSION width,
                                   JDIMENSION height)
{
    /* libjpeg-turbo's vector code needs aligned rows, and accesses them up to the next multiple of
     * 64 bytes. */
    const size_t stride = FDL_ROUND_UP((size_t)width, FDL_ALIGNMENT);
    JSAMPARRAY rows = allocate(common, pool, height * sizeof *rows);
    JSAMPLE *samples = allocate(common, pool, height * stride);
    for (size_t y = 0; y < height; y++)
        rows[y] = samples + y * stride;
    return rows;
}

static JBLOCKARRAY allocate_blocks(j_common_ptr common, int pool, JDIMENSION width,
                                   JDIMENSION height)
{
    const size_t size = (size_t)width * height * sizeof(JBLOCK);
    JBLOCKARRAY rows = allocate(common, pool, height * sizeof(JBLOCKROW));
    JBLOCKROW blocks = memset(allocate(common, pool, size), 0, size);
    for (size_t y = 0; y < height; y++)
        rows[y] = blocks + y * width;
    return rows;
}

/* Only colour quantisation and lossless JPEG ask for virtual sample arrays. */
static jvirt_sarray_ptr refuse_sample_array(j_common_ptr common, int pool, boolean zeroed,
                                            JDIMENSION width, JDIMENSION height,
                                            JDIMENSION max_access)
{
    (void)pool, (void)zeroed, (void)width, (void)height, (void)max_access;
    ERREXIT(common, JERR_NOTIMPL);
    return NULL;
}

static jvirt_barray_ptr request_block_array(j_common_ptr common, int pool, boolean zeroed,
                                            JDIMENSION width, JDIMENSION height,
                                            JDIMENSION max_access)
{
    (void)zeroed, (void)max_access; /* the array is always zeroed, and wholly in memory */
    jvirt_barray_ptr array = allocate(common, pool, sizeof *array);
    array->rows = allocate_blocks(common, pool, width, height);
    array->height = height;
    fdl_jpeg_memory *memory = (fdl_jpeg_memory *)common->mem;
    if (memory->block_array_count < MAX_COMPONENTS)
        memory->blocks[memory->block_array_count++] = array->rows;
    return array;
}

static JBLOCKARRAY access_block_array(j_common_ptr common, jvirt_barray_ptr array, JDIMENSION top,
                                      JDIMENSION height, boolean writable)
{
    if (top + height > array->height)
        ERREXIT(common, JERR_BAD_VIRTUAL_ACCESS);
    return array->rows + top;
}

static void realize_nothing(j_common_ptr common)
{
}

static void free_nothing(j_common_ptr common, int pool)
{
}

struct jpeg_memory_mgr *fdl_jpeg_memory_start(fdl_jpeg_memory *memory, fdl_arena *arena)
{
    memory->arena = arena;
    memory->block_array_count = 0;
    memory->manager = (struct jpeg_memory_mgr){
        .alloc_small = allocate,
        .alloc_large = allocate,
        .alloc_sarray = allocate_samples,
        .alloc_barray = allocate_blocks,
        .request_virt_sarray = refuse_sample_array,
        .request_virt_barray = request_block_array,
        .realize_virt_arrays = realize_nothing,
        .access_virt_barray = access_block_array,
        .free_pool = free_nothing,
    };
    return &memory->manager;
}
