sources += files(
  'arrays.c',
  'arrow.c',
  'arrow_chunks.c',
  'copy_rows.c',
  'held_out.c',
  'idx.c',
  'path_hints.c',
  'range.c',
  'shards.c',
)
subdir('files')
subdir('image_folder')
subdir('tables')
