sources += files(
  'bmp.c', 'convert.c', 'decode.c', 'encode.c', 'exif.c', 'foreign.c', 'gif.c', 'jpeg.c',
  'jpeg_memory.c', 'jpeg_source.c', 'kernels.c', 'losses.c', 'orientation.c', 'pixels.c', 'png.c',
  'pnm.c', 'resize.c', 'resize_kernels.c', 'resize_precise.c', 'taps.c', 'tiff.c', 'tiff_file.c',
  'webp.c', 'seek/blocks.c', 'seek/codes.c', 'seek/header.c', 'seek/index.c', 'seek/kernels.c',
  'seek/planes.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('x86/pixels_avx2.c', 'x86/resize_avx2.c', 'x86/seek_avx2.c')
endif
libraries += [
  dependency('libjpeg'), dependency('libpng'), dependency('libwebp'), dependency('libwebpdemux'),
  dependency('libtiff-4', version: '>=4.5'), dependency('libgif', version: '>=5.2'),
]
subdir('augment')
