sources += files(
  'columns.c', 'csv.c', 'encode_label.c', 'jsonl.c', 'labels.c', 'load_file.c', 'named_files.c',
  'rows.c', 'text.c',
)
