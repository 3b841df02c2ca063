sources += files(
  'annotations.c', 'color_jitter.c', 'decode_mask.c', 'draws.c', 'drift.c', 'drop_empty_boxes.c',
  'exif_choice.c', 'annotation_names.c', 'gaussian_blur.c', 'mixup.c', 'pad.c', 'painting.c', 'rand_augment.c',
  'random_affine.c', 'random_erase.c',
)
