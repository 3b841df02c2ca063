sources += files(
  'callback.c',
  'cast.c',
  'copy.c',
  'delay.c',
  'encode_label.c',
  'labels.c',
  'load_file.c',
  'named_files.c',
  'one_hot.c',
  'truncate.c',
  'rename.c',
  'select.c',
)
