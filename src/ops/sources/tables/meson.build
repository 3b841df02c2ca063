sources += files(
  'columns.c',
  'csv.c',
  'csv_rows.c',
  'jsonl.c',
  'rows.c',
  'text.c',
)
