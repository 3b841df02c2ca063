sources += files(
  'kernels_avx2.c',
  'kernels_avx512.c',
)
