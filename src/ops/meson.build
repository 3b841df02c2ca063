sources += files(
  'adapter.c',
  'registry.c',
)
subdir('batch')
subdir('cache')
subdir('columns')
subdir('combine')
subdir('image')
subdir('sources')
