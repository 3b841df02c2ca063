sources += files(
  'chunk.c',
  'cifar.c',
  'lmdb.c',
  'mindrecord.c',
  'npy.c',
  'parts.c',
  'recognise.c',
  'source.c',
  'stream.c',
  'tfrecord.c',
  'tokens.c',
  'webdataset.c',
)
