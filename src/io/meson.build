sources += files('file.c', 'folder.c', 'idx_file.c')
libraries += dependency('zlib')
