sources += files(
  'callback.c',
  'cast.c',
  'columns.c',
  'delay.c',
  'encode_label.c',
  'labels.c',
  'load_file.c',
  'named_files.c',
  'one_hot.c',
  'truncate.c',
)
