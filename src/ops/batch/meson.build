sources += files(
  'axes.c',
  'batch.c',
  'batcher_adapter.c',
  'batching.c',
  'bucket.c',
  'open_batches.c',
  'open_rows.c',
  'pack_sequences.c',
  'pad_batch.c',
  'sequence_columns.c',
  'unbatch.c',
)
