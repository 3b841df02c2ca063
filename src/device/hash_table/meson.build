sources += files(
  'batches.c', 'export.c', 'host.c', 'import.c', 'kernels.c', 'open.c', 'opencl.c',
  'opencl_batches.c', 'whole.c',
)
sources += custom_target(
  input: [
    'prelude.cl', 'layout.h', 'numbers.h', 'protocol.h', 'slots.cl', 'batches.cl', 'whole.cl',
    'sums.cl',
  ],
  output: 'table_source.h',
  command: embed + ['table_source', '@INPUT@'],
)
