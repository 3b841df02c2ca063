#include "ops/sources/image_folder/extensions.h"

#include <string.h>
#include <strings.h>

#include "core/base.h"

static const char *const image_extensions[] = {
    "apng", "arw", "avif", "bmp", "cr2", "cr3",  "dcm", "dng", "exr",  "gif",  "heic",
    "heif", "j2k", "jfif", "jp2", "jpe", "jpeg", "jpg", "jxl", "mpo",  "nef",  "pbm",
    "pgm",  "png", "pnm",  "ppm", "psd", "svg",  "tga", "tif", "tiff", "webp",
};
_Static_assert(FDL_LENGTH(image_extensions) <= 64, "each extension needs a bit in `kinds`");

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');
    return dot && strcasecmp(dot + 1, extension + (extension[0] == '.')) == 0;
}

bool fdl_extensions_match(void *extensions, const char *name)
{
    const fdl_list *wanted = ((const fdl_extensions *)extensions)->wanted;
    for (int i = 0; i < wanted->count; i++) {
        if (has_extension(name, wanted->texts[i]))
            return true;
    }
    return false;
}

bool fdl_extensions_match_and_count(void *extensions, const char *name)
{
    fdl_extensions *self = extensions;
    if (fdl_extensions_match(self, name))
        return true;
    for (size_t i = 0; i < FDL_LENGTH(image_extensions); i++) {
        if (has_extension(name, image_extensions[i])) {
            self->left_out++;
            self->kinds |= UINT64_C(1) << i;
        }
    }
    return false;
}

fdl_text fdl_extensions_left_out_text(const fdl_extensions *extensions)
{
    fdl_text list = {""};
    for (size_t i = 0; i < FDL_LENGTH(image_extensions); i++) {
        if (extensions->kinds >> i & 1)
            fdl_text_append(&list, "%s.%s", list.chars[0] ? ", " : " (", image_extensions[i]);
    }
    if (extensions->kinds)
        fdl_text_append(&list, ")");
    return list;
}
