#include "ops/registry.h"

#include <string.h>

#include "core/suggest.h"

/* In the order in which the manual lists them. */
/* clang-format off */
#define OPERATORS(X)        \
    X(image_folder)         \
    X(shards)               \
    X(webdataset)           \
    X(tfrecord)             \
    X(mindrecord)           \
    X(lmdb)                 \
    X(npy)                  \
    X(cifar)                \
    X(tokens)               \
    X(csv)                  \
    X(jsonl)                \
    X(text)                 \
    X(idx)                  \
    X(range)                \
    X(arrays)               \
    X(arrow)                \
    X(callback)             \
    X(shuffle)              \
    X(sample)               \
    X(category)             \
    X(split)                \
    X(dedup)                \
    X(partition)            \
    X(zip)                  \
    X(concat)               \
    X(mix)                  \
    X(repeat)               \
    X(take)                 \
    X(skip)                 \
    X(shuffle_buffer)       \
    X(cache)                \
    X(to_device)            \
    X(load_file)            \
    X(decode_image)         \
    X(decode_mask)          \
    X(encode_image)         \
    X(resize)               \
    X(center_crop)          \
    X(random_crop)          \
    X(random_resized_crop)  \
    X(random_flip)          \
    X(pad)                  \
    X(random_affine)        \
    X(drop_empty_boxes)     \
    X(color_jitter)         \
    X(random_grayscale)     \
    X(gaussian_blur)        \
    X(rand_augment)         \
    X(trivial_augment)      \
    X(normalize)            \
    X(random_erase)         \
    X(mixup)                \
    X(cutmix)               \
    X(cast)                 \
    X(encode_label)         \
    X(one_hot)              \
    X(truncate)             \
    X(select)               \
    X(rename)               \
    X(copy)                 \
    X(map)                  \
    X(filter)               \
    X(pack_sequences)       \
    X(batch)                \
    X(pad_batch)            \
    X(bucket)               \
    X(delay)
/* clang-format on */

#define DECLARE(name) extern const fdl_descriptor fdl_##name##_op;
#define LIST(name) &fdl_##name##_op,

OPERATORS(DECLARE)

const fdl_descriptor *const *fdl_descriptors(void)
{
    static const fdl_descriptor *const descriptors[] = {OPERATORS(LIST) NULL};
    return descriptors;
}

fdl_status fdl_descriptor_find(const char *name, const fdl_descriptor **descriptor,
                               fdl_error *error)
{
    return fdl_registry_find(name, NULL, descriptor, error);
}

fdl_status fdl_registry_find(const char *name, const fdl_registered *registered,
                             const fdl_descriptor **descriptor, fdl_error *error)
{
    fdl_suggestion suggestion = {name};
    for (; registered; registered = registered->next) {
        *descriptor = &registered->descriptor;
        if (strcmp(registered->descriptor.name, name) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, registered->descriptor.name);
    }
    for (const fdl_descriptor *const *known = fdl_descriptors(); (*descriptor = *known); known++) {
        if (strcmp((*known)->name, name) == 0)
            return FDL_OK;
        fdl_suggestion_offer(&suggestion, (*known)->name);
    }
    fdl_fail(error, FDL_ERROR_USAGE, "there is no operator '%s'", name);
    fdl_suggestion_append(&suggestion, error);
    return FDL_ERROR_USAGE;
}
