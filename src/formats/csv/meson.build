sources += files(
  'csv.c',
  'header.c',
  'kernels.c',
  'kernels_plain.c',
  'layout.c',
  'quotes.c',
  'row.c',
  'split.c',
)
if host_machine.cpu_family() == 'x86_64'
  subdir('x86')
endif
