sources += files(
  'compact.c',
  'escapes.c',
  'fields.c',
  'integers.c',
  'jsonl.c',
  'row.c',
  'value.c',
)
