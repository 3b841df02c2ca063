#include "outcome.h"

#include "core/base.h"
#include "image/kernels/pixels.h"
#include "pictures.h"
#include "support/suite.h"

fdl_decoder *new_decoder(request asked)
{
    const fdl_decode_options options = {
        .channels = asked.channels ? asked.channels : 3,
        .depth = asked.depth ? asked.depth : 1,
        .exif = !asked.ignore_exif,
        .max_pixels = asked.max_pixels ? asked.max_pixels : 1 << 22,
        .isa = asked.isa,
    };
    return fdl_decoder_new(&options);
}

static fdl_status run(fdl_bytes file, request asked, fdl_arena *scratch, outcome *result)
{
    FDL_TRY(fdl_decode_header(asked.decoder, file.data, file.size, scratch, &result->header,
                              &result->error));
    const int shrink = asked.shrink ? asked.shrink : 1;
    const fdl_rect whole = {0, 0, FDL_DIVIDE_UP(result->header.width, shrink),
                            FDL_DIVIDE_UP(result->header.height, shrink)};
    fdl_view view;
    const fdl_rect region = asked.region.width ? asked.region : whole;
    if (asked.index.size > 0) {
        fdl_seek_plan plan;
        FDL_TRY(
            fdl_decode_plan(asked.decoder, asked.index, file.size, region, &plan, &result->error));
        FDL_TRY(fdl_decode_planned(asked.decoder, &plan, false, &view, &result->error));
    } else {
        FDL_TRY(fdl_decode_region(asked.decoder, shrink, region, &view, &result->error));
    }
    result->picture = blank_picture(view.width, view.height, view.channels, view.depth);
    fdl_pixels_copy(test_kernels(FDL_ISA_AVX512), &view, &result->picture);
    return FDL_OK;
}

outcome try_to_decode(fdl_bytes file, request asked)
{
    fdl_decoder *own = asked.decoder ? NULL : new_decoder(asked);
    if (own)
        asked.decoder = own;
    fdl_arena scratch = {0};
    outcome result = {0};
    result.status = run(file, asked, &scratch, &result);
    result.scratch_size = scratch.total;
    fdl_arena_free(&scratch);
    fdl_decoder_free(own);
    return result;
}

fdl_view decode(fdl_bytes file, request asked)
{
    const outcome result = try_to_decode(file, asked);
    ck_assert_msg(result.status == FDL_OK, "%s", result.error.message);
    return result.picture;
}

void expect_refusal(fdl_bytes file, request asked, const char *words)
{
    const outcome result = try_to_decode(file, asked);
    ck_assert_msg(result.status == FDL_ERROR_DATA && strstr(result.error.message, words),
                  "%zu bytes gave status %d and \"%s\", not \"%s\"", file.size, result.status,
                  result.error.message, words);
}

void expect_exact_regions(fdl_bytes file, request asked, int count)
{
    const int max_shrink = try_to_decode(file, asked).header.max_shrink;
    ck_assert_int_ge(max_shrink, 1);
    for (asked.shrink = 1; asked.shrink <= max_shrink; asked.shrink *= 2) {
        const fdl_view whole = decode(file, asked);
        for (int i = 0; i < count; i++) {
            request part = asked;
            const fdl_rect rect = part.region = random_rect(whole.width, whole.height);
            ck_assert_msg(largest_difference(decode(file, part), fdl_view_crop(whole, rect)) == 0,
                          "%d x %d at %d, %d of %d x %d differs at shrink %d", rect.width,
                          rect.height, rect.x, rect.y, whole.width, whole.height, asked.shrink);
        }
    }
}
