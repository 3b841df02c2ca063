sources += files('batches.c', 'export.c', 'host.c', 'import.c', 'open.c', 'whole.c', '../../api/table.c')
