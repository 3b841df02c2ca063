sources += files(
  'columns.c',
  'csv.c',
  'jsonl.c',
  'rows.c',
  'text.c',
)
