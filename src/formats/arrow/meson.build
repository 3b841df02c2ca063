sources += files(
  'cells.c',
  'columns.c',
  'schema.c',
  'stream.c',
  'value.c',
)
