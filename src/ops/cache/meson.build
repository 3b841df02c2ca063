sources += files('cache.c', 'entries.c', 'index.c')
