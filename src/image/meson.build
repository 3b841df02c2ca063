sources += files(
  'convert.c', 'decode.c', 'exif.c', 'foreign.c', 'orientation.c',
  'jpeg.c', 'jpeg_memory.c', 'jpeg_source.c', 'png.c', 'webp.c',
  'kernels.c', 'pixels.c', 'resize.c', 'resize_kernels.c', 'resize_precise.c', 'taps.c',
)
libraries += [
  dependency('libjpeg'), dependency('libpng'), dependency('libwebp'), dependency('libwebpdemux'),
]
