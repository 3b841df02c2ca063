sources += files(
  'jsonl.c',
  'value.c',
)
