sources += files(
  'cached_hash.c',
  'cached_index.c',
  'file_hash.c',
  'file_queue.c',
  'record_file.c',
  'record_files.c',
  'scan_buffer.c',
)
