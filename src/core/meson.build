sources += files('arena.c', 'cpu.c', 'error.c')
