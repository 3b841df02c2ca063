sources += files(
  'blocks.c',
  'codes.c',
  'header.c',
  'index.c',
  'index_builder.c',
  'kernels.c',
  'lanes.c',
  'planes.c',
  'skips.c',
)
