sources += files('program.c', 'steps.c')
