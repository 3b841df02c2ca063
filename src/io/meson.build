sources += files('file.c', 'folder.c', 'idx_file.c', 'replace.c')
libraries += dependency('zlib')
