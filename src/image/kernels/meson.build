sources += files(
  'affine.c',
  'augment_plain.c',
  'blur.c',
  'colour.c',
  'framing.c',
  'mix.c',
  'pixel_kernels.c',
  'pixels.c',
  'resize.c',
  'resize_kernels.c',
  'resize_precise.c',
  'series.c',
  'taps.c',
  'versions.c',
  'windows.c',
)
if host_machine.cpu_family() == 'x86_64'
  subdir('x86')
endif
