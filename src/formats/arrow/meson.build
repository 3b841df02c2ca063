sources += files(
  'columns.c',
  'schema.c',
  'stream.c',
  'value.c',
)
