sources += files(
  'cifar.c', 'lmdb.c', 'mindrecord.c', 'npy.c', 'recognise.c', 'source.c', 'tfrecord.c', 'tokens.c',
  'webdataset.c',
)
sources += files('stream.c')
