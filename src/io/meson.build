sources += files('cache_folder.c', 'file.c', 'folder.c', 'idx_file.c', 'json.c', 'replace.c', 'trace_file.c')
libraries += dependency('zlib')
libraries += dependency('jansson', include_type: 'system')
subdir('arrow')
