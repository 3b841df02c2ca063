pictures = files('pictures.c')
image_files = pictures + files('encoders.c', 'outcome.c')
seekable = image_files + files('seekable.c')
programs += [
  ['image_seek', files('test_seek.c') + seekable],
  ['image_decode', files('test_decode.c') + image_files],
  ['image_jpeg', files('test_jpeg.c') + image_files],
  ['image_png', files('test_png.c') + image_files],
  ['image_webp', files('test_webp.c') + image_files],
  ['image_augment', files('test_augment.c') + pictures],
  ['image_pixels', files('test_pixels.c') + pictures],
  ['image_resize', files('test_resize.c') + pictures],
]
