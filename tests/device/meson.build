tables = files('tables.c')
vertical_flip = custom_target(input: step_prelude + files('vertical_flip.cl'),
                              output: 'vertical_flip_source.h',
                              command: embed + ['vertical_flip_source', '@INPUT@'])
programs += [
  ['device_new_operator', [files('test_new_operator.c'), vertical_flip]],
  ['device_jpeg', files('test_jpeg.c') + seekable],
  ['device_table_model', files('test_table_model.c', 'model.c') + tables],
  ['device_table_calls', files('test_table_calls.c') + tables],
  ['device_table_exports', files('test_table_exports.c') + tables],
  ['device_table_refusals', files('test_table_refusals.c') + tables],
]
