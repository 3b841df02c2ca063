#include "formats/lmdb/datum.h"

#include <datum.pb-c.h>

#include "core/error.h"
#include "core/tensor.h"
#include "formats/protobuf.h"

fdl_status fdl_datum_parse(fdl_string bytes, fdl_arena *arena, fdl_datum *datum, fdl_error *error)
{
    void *message = NULL;
    FDL_TRY(fdl_protobuf_parse(&fdl_caffe__datum__descriptor, "a Caffe Datum", bytes, arena,
                               &message, error));
    const FdlCaffe__Datum *parsed = message;
    const fdl_string stored = {(const char *)parsed->bytes.data, parsed->bytes.len};
    if (parsed->base.n_unknown_fields > 0 || stored.size + parsed->n_floats == 0)
        return fdl_fail(error, FDL_ERROR_DATA, "it is not a Caffe Datum");
    datum->label = parsed->label;
    if (parsed->is_file && stored.size > 0) {
        datum->image = (fdl_tensor){fdl_arena_copy(arena, &stored, sizeof stored), FDL_BYTES};
        return datum->image.data ? FDL_OK : fdl_fail_memory(error);
    }

    fdl_tensor *image = &datum->image;
    *image = (fdl_tensor){stored.size > 0 ? (void *)stored.data : parsed->floats,
                          stored.size > 0 ? FDL_UINT8 : FDL_FLOAT32, .ndim = 3,
                          .shape = {parsed->channels, parsed->height, parsed->width}};
    size_t size = 0;
    if (!fdl_shape_size(image->dtype, image->ndim, image->shape, &size) ||
        size != (stored.size > 0 ? stored.size : parsed->n_floats * sizeof(float)))
        return fdl_fail(error, FDL_ERROR_DATA,
                        "the Datum's data does not fill %d planes of %d x %d", parsed->channels,
                        parsed->height, parsed->width);
    return FDL_OK;
}
