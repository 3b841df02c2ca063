sources += files(
  'files.c',
  'names.c',
  'steps.c',
)
