sources += files(
  'blocks.c',
  'codes.c',
  'header.c',
  'index.c',
  'kernels.c',
  'lanes.c',
  'planes.c',
)
