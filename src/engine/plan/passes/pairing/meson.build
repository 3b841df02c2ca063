sources += files(
  'files.c',
  'names.c',
  'order.c',
)
