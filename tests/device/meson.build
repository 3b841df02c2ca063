tables = files('tables.c')
programs += [
  ['device_jpeg', files('test_jpeg.c') + seekable],
  ['device_table_model', files('test_table_model.c', 'model.c') + tables],
  ['device_table_calls', files('test_table_calls.c') + tables],
  ['device_table_exports', files('test_table_exports.c') + tables],
  ['device_table_refusals', files('test_table_refusals.c') + tables],
]
