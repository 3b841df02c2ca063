sources += files(
  'blocks.c',
  'codes.c',
  'header.c',
  'index.c',
  'index_builder.c',
  'kernels.c',
  'lanes.c',
  'nonzero.c',
  'planes.c',
  'refinement.c',
  'skips.c',
)
