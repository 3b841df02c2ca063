sources += files(
  'axes.c',
  'batch.c',
  'bucket.c',
  'open_rows.c',
  'pack_sequences.c',
  'sequence_columns.c',
  'unbatch.c',
)
