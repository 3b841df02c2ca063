sources += files('lanes.c', 'outputs.c', 'recipe.c', 'render.c', 'store.c', 'warp.c')
sources += custom_target(
  input: ['warp_job.h', 'warp.cl'],
  output: 'warp_source.h',
  command: [embed, 'warp_source', '@INPUT@'],
)
