sources += files(
  'bmp.c',
  'convert.c',
  'decode.c',
  'encode.c',
  'exif.c',
  'gif.c',
  'jpeg.c',
  'jpeg_memory.c',
  'jpeg_source.c',
  'losses.c',
  'orientation.c',
  'png.c',
  'pnm.c',
  'tiff.c',
  'tiff_file.c',
  'unsupported.c',
  'webp.c',
)
libraries += [
  dependency('libjpeg'), dependency('libpng'), dependency('libwebp'), dependency('libwebpdemux'),
  dependency('libtiff-4', version: '>=4.5'), dependency('libgif', version: '>=5.2'),
]
