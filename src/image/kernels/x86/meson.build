sources += files(
  'augment_avx2.c',
  'lanes_avx512.c',
  'pixels_avx2.c',
  'pixels_avx512.c',
  'resize_avx2.c',
  'resize_avx512.c',
  'seek_avx2.c',
  'seek_avx512.c',
)
