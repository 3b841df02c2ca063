sources += files('permutation.c', 'shuffle.c')
