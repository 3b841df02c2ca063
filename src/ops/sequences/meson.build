sources += files('columns.c', 'pack_sequences.c', 'truncate.c')
