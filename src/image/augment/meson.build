sources += files('affine.c', 'blur.c', 'colour.c', 'framing.c', 'kernels.c', 'series.c')
if host_machine.cpu_family() == 'x86_64'
  sources += files('../x86/augment_avx2.c')
endif
