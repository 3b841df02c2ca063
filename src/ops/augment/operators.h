/* clang-format off */
#define AUGMENT_OPERATORS(X) \
    X(decode_mask)           \
    X(pad)                   \
    X(random_affine)         \
    X(color_jitter)          \
    X(random_grayscale)      \
    X(gaussian_blur)         \
    X(rand_augment)          \
    X(trivial_augment)       \
    X(random_erase)          \
    X(mixup)                 \
    X(cutmix)                \
    X(drop_empty_boxes)      \
    X(copy)
/* clang-format on */
