sources += files('axes.c', 'columns.c', 'open_rows.c', 'pack_sequences.c', 'truncate.c')
