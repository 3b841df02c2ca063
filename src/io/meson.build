sources += files(
  'allowed_folders.c',
  'cache_folder.c',
  'disk_cache.c',
  'disk_map/open.c',
  'disk_map/put.c',
  'file.c',
  'folder.c',
  'folder_summary.c',
  'gather.c',
  'json.c',
  'open_files.c',
  'path_name.c',
  'paths.c',
  'prefetch_gate.c',
  'replace.c',
  'trace_file.c',
  'unpack.c',
)
libraries += dependency('zlib')
libraries += dependency('jansson', include_type: 'system')
subdir('remote')
