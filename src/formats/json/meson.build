sources += files(
  'compact.c',
  'fields.c',
  'jsonl.c',
  'kernels.c',
  'kernels_plain.c',
  'row.c',
  'value.c',
)
if host_machine.cpu_family() == 'x86_64'
  subdir('x86')
endif
